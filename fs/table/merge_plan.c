#include "fs/table/merge_plan.h"

#include "fs/table/filing.h"

enum {
    SMALL_FILE_BYTES = BFS_FULL_FILE_BYTES / 4,
    SMALL_FOOTER_BYTES = BFS_FULL_FOOTER_BYTES / 2,
    STEP_BYTES = 96 << 20,
    STEP_PIECES = 65536,
    FILES_WHEN_QUIET = 4,
    FILES_WHEN_BUSY = 16,
};

struct candidate {
    const struct bfs_data_file *file;
    size_t first; /* its pieces, in the list sorted by file */
    size_t pieces;
    bool chosen;
};

typedef BFS_ARRAY(struct candidate) candidate_list;

/* Any two small files fit in one, so merging them always leaves fewer. */
static bool is_small(const struct bfs_data_file *file)
{
    return file->size_bytes < SMALL_FILE_BYTES &&
           file->size_bytes - file->group_bytes < SMALL_FOOTER_BYTES;
}

static bool is_wasteful(const struct bfs_data_file *file, enum bfs_merge_mood mood)
{
    return file->live_bytes * (mood == BFS_MERGE_THOROUGH ? 1 : 2) < file->group_bytes;
}

static int compare_by_file(const void *left, const void *right)
{
    return BFS_ORDER((*(struct bfs_piece *const *)left)->record.file_id,
                     (*(struct bfs_piece *const *)right)->record.file_id);
}

static int compare_by_size(const void *left, const void *right)
{
    const struct bfs_data_file *one = ((const struct candidate *)left)->file;
    const struct bfs_data_file *other = ((const struct candidate *)right)->file;
    int order = BFS_ORDER(one->live_bytes, other->live_bytes);
    return order != 0 ? order : BFS_ORDER(one->id, other->id);
}

static int find_candidates(const struct bfs_contents *contents, enum bfs_merge_mood mood,
                           bfs_piece_list *pieces, candidate_list *candidates, struct bfs_err *err)
{
    int rc = 0;
    for (struct bfs_piece *piece = contents->newest; rc == 0 && piece != NULL;
         piece = piece->older) {
        if (piece->file != NULL && (is_small(piece->file) || is_wasteful(piece->file, mood)))
            rc = bfs_piece_list_add(pieces, piece, err);
    }
    BFS_SORT(pieces, compare_by_file);
    for (size_t i = 0; rc == 0 && i < pieces->count; i++) {
        struct candidate candidate = { .file = pieces->items[i]->file, .first = i };
        bool is_next_file = i == 0 || candidate.file != pieces->items[i - 1]->file;
        if (is_next_file && !BFS_PUSH(candidates, candidate))
            return bfs_err_memory(err);
        candidates->items[candidates->count - 1].pieces++;
    }
    BFS_SORT(candidates, compare_by_size);
    return rc;
}

/* How many of the smallest files to merge. */
static size_t choose_tier(const candidate_list *candidates, enum bfs_merge_mood mood)
{
    static const size_t fewest[] = { FILES_WHEN_BUSY, FILES_WHEN_QUIET, 2 };
    uint64_t size_bytes = 0;
    size_t pieces = 0;
    size_t chosen = 0;
    for (size_t i = 0; i < candidates->count; i++) {
        const struct candidate *candidate = &candidates->items[i];
        if (size_bytes >= STEP_BYTES || pieces >= STEP_PIECES)
            return chosen > 0 || i < 2 || candidates->count < fewest[mood] ? chosen : i;
        bool doubles = candidate->file->live_bytes <= size_bytes;
        if (i + 1 >= fewest[mood] && (doubles || mood == BFS_MERGE_THOROUGH))
            chosen = i + 1;
        size_bytes += candidate->file->live_bytes;
        pieces += candidate->pieces;
    }
    return chosen;
}

static void choose(candidate_list *candidates, enum bfs_merge_mood mood)
{
    size_t tier = choose_tier(candidates, mood);
    uint64_t size_bytes = 0;
    for (size_t i = 0; i < candidates->count; i++) {
        struct candidate *candidate = &candidates->items[i];
        candidate->chosen =
            i < tier || (size_bytes < STEP_BYTES && is_wasteful(candidate->file, mood));
        if (candidate->chosen)
            size_bytes += candidate->file->live_bytes;
    }
}

int bfs_merge_plan(const struct bfs_contents *contents, enum bfs_merge_mood mood,
                   bfs_piece_list *out, struct bfs_err *err)
{
    bfs_piece_list pieces = { 0 };
    candidate_list candidates = { 0 };
    int rc = find_candidates(contents, mood, &pieces, &candidates, err);
    choose(&candidates, mood);
    for (size_t i = 0; i < candidates.count; i++) {
        const struct candidate *candidate = &candidates.items[i];
        for (size_t j = 0; rc == 0 && candidate->chosen && j < candidate->pieces; j++)
            rc = bfs_piece_list_add(out, pieces.items[candidate->first + j], err);
    }
    free(candidates.items);
    bfs_piece_list_free(&pieces);
    return rc;
}
