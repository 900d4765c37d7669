#include "layout/text/survey.h"

#include "layout/text/header.h"
#include "layout/text/json.h"

enum {
    SAMPLE_LINES = 2 * BFS_MOST_TITLE_LINES
};

struct sample {
    struct bfs_record records[SAMPLE_LINES];
    size_t count;
};

/* How the sample looks under one delimiter. A line that cannot be split has no cells. */
struct view {
    struct bfs_shape shapes[SAMPLE_LINES];
    size_t width;    /* of the usual row */
    size_t reach;    /* the furthest that a usual row is filled */
    size_t header;   /* its place in the sample */
    size_t agreeing; /* lines with the usual width; 0 if this is not the delimiter */
};

static size_t count_width(const struct view *view, size_t from, size_t to, size_t width)
{
    size_t count = 0;
    for (size_t i = from; i < to; i++)
        count += view->shapes[i].width == width;
    return count;
}

/* The later lines decide, since titles may outnumber the rows of a short file. */
static void find_usual_row(struct view *view, size_t count)
{
    size_t most = 0;
    for (size_t i = count / 2; i < count; i++) {
        size_t width = view->shapes[i].width;
        size_t alike = width == 0 ? 0 : count_width(view, count / 2, count, width);
        if (alike > most || (alike == most && width > view->width)) {
            most = alike;
            view->width = width;
        }
    }
    for (size_t i = 0; i < count; i++) {
        if (view->shapes[i].width == view->width)
            view->reach = BFS_MAX(view->reach, view->shapes[i].reach);
    }
}

/* A line that is nearly a header is taken for one, so that the rows are refused rather than the
 * first of them mistaken for it. */
static bool is_title(const struct view *view, size_t line, size_t count)
{
    const struct bfs_shape *shape = &view->shapes[line];
    if (shape->width == 0)
        return false;
    if (2 * shape->filled < view->reach)
        return true;
    if (shape->reach < view->reach && shape->filled <= 2)
        return shape->filled < 2 || shape->numbers > 0 || shape->width == view->width ||
               view->reach > 3;
    const struct bfs_shape *next = &view->shapes[BFS_MIN(line + 1, count - 1)];
    bool names_groups = shape->filled + 1 < view->reach || (shape->filled < shape->reach);
    return names_groups && next->filled == view->reach && next->numbers == 0 &&
           (shape->filled + 1 < view->reach || !shape->starts_empty);
}

static int look(struct view *view, const struct sample *sample, char delimiter, struct bfs_err *err)
{
    struct bfs_split split = { 0 };
    int rc = 0;
    *view = (struct view){ 0 };
    for (size_t i = 0; rc != -ENOMEM && i < sample->count; i++) {
        rc = bfs_split_roughly(&split, sample->records[i].text, delimiter, err);
        if (rc == 0)
            view->shapes[i] = bfs_header_shape(&split);
    }
    bfs_split_free(&split);
    if (rc == -ENOMEM)
        return rc;

    find_usual_row(view, sample->count);
    while (view->header + 1 < sample->count && is_title(view, view->header, sample->count))
        view->header++;
    const struct bfs_shape *header = &view->shapes[view->header];
    bool only_values =
        view->header > 0 && header->width > view->shapes[0].width && view->shapes[0].width == 1 &&
        (view->header + 1 == sample->count ||
         (header->spaced && sample->records[view->header].line == sample->records[0].line + 1));
    if (view->width > 1 && !only_values)
        view->agreeing = count_width(view, view->header, sample->count, view->width) +
                         (header->width != view->width && header->reach == view->reach);
    else
        view->header = 0;
    return 0;
}

static int choose(struct bfs_survey *survey, const struct sample *sample, enum bfs_header_rule rule,
                  struct bfs_err *err)
{
    char given[] = { survey->delimiter, '\0' };
    const char *candidates = survey->delimiter != '\0' ? given : BFS_DELIMITERS;
    struct view best = { 0 };
    char rival = '\0';
    survey->delimiter = candidates[0];
    for (const char *delimiter = candidates; *delimiter != '\0'; delimiter++) {
        struct view view;
        int rc = look(&view, sample, *delimiter, err);
        if (rc < 0)
            return rc;
        int order = BFS_ORDER(view.agreeing, best.agreeing);
        if (order == 0 && view.agreeing > 0)
            order = *delimiter == '\t' ? 1 : BFS_ORDER(view.width, best.width);
        if (order == 0 && view.agreeing > 0)
            rival = *delimiter;
        if (order > 0) {
            best = view;
            survey->delimiter = *delimiter;
            rival = '\0';
        }
    }
    if (rival != '\0')
        return bfs_err_set(
            err, -EINVAL, "'%s' could be cut into cells at '%c' or at '%c'; set input.delimiter",
            bfs_show(sample->records[best.header].text).text, survey->delimiter, rival);
    survey->header_line = sample->records[rule == BFS_HEADER_ABSENT ? 0 : best.header].line;
    return 0;
}

static bool starts_with_key(struct bfs_slice text)
{
    struct bfs_json_reader json = { text, 0 };
    return bfs_json_take(&json, '{') && bfs_json_take(&json, '"');
}

int bfs_survey_take(struct bfs_survey *survey, const struct bfs_framer *framer,
                    const struct bfs_record *first, enum bfs_header_rule rule, struct bfs_err *err)
{
    struct bfs_framer ahead = bfs_framer_look_ahead(framer);
    struct sample sample = { { *first }, 1 };
    int rc = 1;
    while (rc > 0 && sample.count < SAMPLE_LINES) {
        struct bfs_record *record = &sample.records[sample.count];
        rc = bfs_framer_next(&ahead, record, err);
        sample.count += rc > 0 && !bfs_split_is_bare(record->text);
    }
    /* A remark above JSON is no header. */
    if (rc >= 0 && sample.count > 1 && starts_with_key(sample.records[1].text))
        survey->header_line = sample.records[1].line;
    else if (rc >= 0)
        rc = choose(survey, &sample, rule, err);
    bfs_framer_free(&ahead);
    return rc;
}
