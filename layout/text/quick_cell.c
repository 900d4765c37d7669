#include "layout/text/quick_cell.h"

static enum bfs_quick_way choose_way(const struct bfs_target *target, struct bfs_type type)
{
    static const enum bfs_quick_way ways[] = {
        [BFS_BOOLEAN] = BFS_QUICK_BOOLEAN,
        [BFS_TINYINT] = BFS_QUICK_INTEGER,
        [BFS_SMALLINT] = BFS_QUICK_INTEGER,
        [BFS_INT] = BFS_QUICK_INTEGER,
        [BFS_BIGINT] = BFS_QUICK_INTEGER,
        [BFS_FLOAT] = BFS_QUICK_FLOAT,
        [BFS_DOUBLE] = BFS_QUICK_DOUBLE,
        [BFS_DECIMAL] = BFS_QUICK_DECIMAL,
        [BFS_STRING] = BFS_QUICK_STRING,
        [BFS_DATE] = BFS_QUICK_DATE,
        [BFS_TIME] = BFS_QUICK_TIME,
        [BFS_TIMESTAMP] = BFS_QUICK_TIMESTAMP,
        [BFS_TIMESTAMP_LTZ] = BFS_QUICK_TIMESTAMP,
    };
    return type.kind < BFS_COUNT(ways) && target->options.null_values == NULL ? ways[type.kind]
                                                                              : BFS_QUICK_NEVER;
}

static enum bfs_quick_points choose_points(const struct bfs_target *target, size_t index)
{
    struct bfs_convention convention = bfs_target_convention(target, index);
    int mark = target->options.decimal_mark != BFS_DECIMAL_MARK_AUTO
                   ? target->options.decimal_mark
                   : bfs_convention_shown(&convention);
    if (mark != BFS_DECIMAL_MARK_AUTO)
        return mark == BFS_DECIMAL_MARK_POINT ? BFS_QUICK_POINTS_ALL : BFS_QUICK_POINTS_NONE;
    bool presumes_point = convention.choice == BFS_DECIMAL_MARK_POINT && target->delimiter != ';';
    return presumes_point || convention.is_awaited ? BFS_QUICK_POINTS_AMBIGUOUS
                                                   : BFS_QUICK_POINTS_NONE;
}

static uint64_t limit_of(struct bfs_type type)
{
    if (type.kind >= BFS_TINYINT && type.kind <= BFS_BIGINT)
        return INT64_MAX >> (64 - (8U << (type.kind - BFS_TINYINT)));
    if (type.kind == BFS_DECIMAL && type.precision < BFS_COUNT(bfs_powers_of_ten))
        return bfs_powers_of_ten[type.precision] - 1;
    return type.length > 0 ? type.length : UINT64_MAX;
}

struct bfs_quick_column *bfs_quick_columns_create(const struct bfs_target *target,
                                                  struct bfs_batch *batch)
{
    const struct bfs_schema *schema = batch->schema;
    struct bfs_quick_column *columns = reallocarray(NULL, schema->count, sizeof(*columns));
    for (size_t i = 0; columns != NULL && i < schema->count; i++) {
        const struct bfs_field *field = &schema->fields[i];
        columns[i] = (struct bfs_quick_column){ .way = choose_way(target, field->type),
                                                .points = choose_points(target, i),
                                                .takes_null = !field->not_null,
                                                .type = field->type,
                                                .limit = limit_of(field->type),
                                                .column = &batch->columns[i] };
        memcpy(columns[i].date, "1970-01-01", BFS_DATE_BYTES);
    }
    return columns;
}
