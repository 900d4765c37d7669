#include "tools/command/script.h"

#include "layout/base/array.h"
#include "layout/base/limits.h"
#include "layout/base/utf8.h"

enum {
    CONTEXT_BYTES = 24
};

/* A doubled quote needs no rule: it closes, and opens again. */
static const struct {
    const char *opener;
    const char *closer;
} enclosures[] = { { "'", "'" }, { "\"", "\"" }, { "`", "`" }, { "--", "\n" }, { "/*", "*/" } };

static bool is_at(const struct bfs_script *script, const char *mark)
{
    const char *here = script->text.data + script->scanned;
    return here[0] == mark[0] &&
           (mark[1] == '\0' || (script->scanned + 1 < script->text.size && here[1] == mark[1]));
}

static void step_inside(struct bfs_script *script)
{
    if (!is_at(script, script->closer)) {
        script->scanned++;
        return;
    }
    script->scanned += strlen(script->closer);
    if (script->closer[0] == script->text.data[script->opened])
        script->word_end = script->scanned; /* a quote, since no comment ends as it began */
    script->closer = NULL;
}

/* Returns whether it passed a ';'. */
static bool step_outside(struct bfs_script *script)
{
    for (size_t i = 0; i < BFS_COUNT(enclosures); i++) {
        if (!is_at(script, enclosures[i].opener))
            continue;
        script->opened = script->scanned;
        script->closer = enclosures[i].closer;
        script->scanned += strlen(enclosures[i].opener);
        return false;
    }
    char byte = script->text.data[script->scanned++];
    if (!bfs_is_space(byte))
        script->word_end = script->scanned;
    return byte == ';';
}

static bool find_semicolon(struct bfs_script *script, bool at_end)
{
    while (script->scanned < script->text.size) {
        char byte = script->text.data[script->scanned];
        bool may_be_half_a_mark = byte == '-' || byte == '/' || byte == '*';
        if (may_be_half_a_mark && !at_end && script->scanned + 1 == script->text.size)
            return false;
        if (script->closer != NULL)
            step_inside(script);
        else if (step_outside(script))
            return true;
    }
    return false;
}

static int yield(struct bfs_script *script, struct bfs_slice *statement)
{
    *statement =
        (struct bfs_slice){ script->text.data + script->start, script->scanned - script->start };
    script->start = script->scanned;
    script->word_end = 0;
    return 1;
}

static void forget_yielded(struct bfs_script *script)
{
    size_t size = script->start;
    if (size == 0)
        return;
    bfs_buffer_drop(&script->text, size);
    script->start = 0;
    script->scanned -= size;
    script->opened -= BFS_MIN(script->opened, size);
    script->word_end -= BFS_MIN(script->word_end, size);
}

static int finish(struct bfs_script *script, struct bfs_slice *statement, struct bfs_err *err)
{
    if (script->closer != NULL && script->closer[0] != '\n')
        return bfs_err_set(err, -EINVAL, "this %s is never closed; end it with %s",
                           script->closer[0] == '*' ? "comment" : "quote", script->closer);
    if (script->word_end == 0)
        return 0;
    script->closer = NULL;
    script->text.size = script->word_end;
    bfs_buffer_put_u8(&script->text, ';');
    script->scanned = script->text.size;
    return script->text.failed ? bfs_err_memory(err) : yield(script, statement);
}

int bfs_script_next(struct bfs_script *script, bool at_end, struct bfs_slice *statement,
                    struct bfs_err *err)
{
    if (script->text.failed)
        return bfs_err_memory(err);
    if (find_semicolon(script, at_end))
        return yield(script, statement);
    forget_yielded(script);
    if (script->text.size > BFS_MAX_STATEMENT_BYTES)
        return bfs_err_set(err, -E2BIG,
                           "a statement may be %d MiB at most; split it, ending each part with ';'",
                           BFS_MAX_STATEMENT_BYTES >> 20);
    return at_end ? finish(script, statement, err) : 0;
}

void bfs_script_point(const struct bfs_script *script, struct bfs_buffer *out)
{
    const char *text = script->text.data;
    size_t first = script->opened;
    while (first > 0 && text[first - 1] != '\n' && script->opened - first < CONTEXT_BYTES)
        first--;
    while ((text[first] & 0xc0) == 0x80 && first < script->opened)
        first++;
    struct bfs_slice rest = { text + script->opened, script->text.size - script->opened };
    struct bfs_slice after;
    bfs_slice_split(&rest, '\n', &after);

    struct bfs_shown before = bfs_show((struct bfs_slice){ text + first, script->opened - first });
    bfs_buffer_printf(out, "%s%s\n%*s^\n", before.text, bfs_show(after).text,
                      (int)bfs_utf8_length(bfs_slice_of(before.text)), "");
}
