/* Writes Thrift's compact protocol. A struct bfs_thrift is one open struct, whose fields are put
 * in rising order. After a list's header come its items, which have no field header. */
#pragma once

#include "layout/parquet/format.h"

enum bfs_thrift_type {
    BFS_THRIFT_TRUE = 1,
    BFS_THRIFT_FALSE = 2,
    BFS_THRIFT_I8 = 3,
    BFS_THRIFT_I32 = 5,
    BFS_THRIFT_I64 = 6,
    BFS_THRIFT_BINARY = 8,
    BFS_THRIFT_LIST = 9,
    BFS_THRIFT_STRUCT = 12,
};

struct bfs_thrift {
    struct bfs_buffer *out;
    int last_field;
};

static inline void bfs_thrift_field(struct bfs_thrift *thrift, int field, enum bfs_thrift_type type)
{
    int step = field - thrift->last_field;
    thrift->last_field = field;
    bfs_buffer_put_u8(thrift->out, (uint8_t)(step <= 15 ? step << 4 | type : type));
    if (step > 15)
        bfs_buffer_put_varint(thrift->out, bfs_parquet_zigzag(field));
}

static inline void bfs_thrift_bool(struct bfs_thrift *thrift, int field, bool value)
{
    bfs_thrift_field(thrift, field, value ? BFS_THRIFT_TRUE : BFS_THRIFT_FALSE);
}

static inline void bfs_thrift_i8(struct bfs_thrift *thrift, int field, int8_t value)
{
    bfs_thrift_field(thrift, field, BFS_THRIFT_I8);
    bfs_buffer_put_u8(thrift->out, (uint8_t)value);
}

static inline void bfs_thrift_i32(struct bfs_thrift *thrift, int field, int32_t value)
{
    bfs_thrift_field(thrift, field, BFS_THRIFT_I32);
    bfs_buffer_put_varint(thrift->out, bfs_parquet_zigzag(value));
}

static inline void bfs_thrift_i64(struct bfs_thrift *thrift, int field, int64_t value)
{
    bfs_thrift_field(thrift, field, BFS_THRIFT_I64);
    bfs_buffer_put_varint(thrift->out, bfs_parquet_zigzag(value));
}

static inline void bfs_thrift_binary(struct bfs_thrift *thrift, int field, struct bfs_slice value)
{
    bfs_thrift_field(thrift, field, BFS_THRIFT_BINARY);
    bfs_buffer_put_sized(thrift->out, value);
}

static inline void bfs_thrift_list(struct bfs_thrift *thrift, int field, enum bfs_thrift_type items,
                                   size_t count)
{
    bfs_thrift_field(thrift, field, BFS_THRIFT_LIST);
    bfs_buffer_put_u8(thrift->out, (uint8_t)((count < 15 ? count : 15) << 4 | items));
    if (count >= 15)
        bfs_buffer_put_varint(thrift->out, count);
}

/* Opens a struct or union as a field. End it before the parent's next field. */
static inline struct bfs_thrift bfs_thrift_struct(struct bfs_thrift *parent, int field)
{
    bfs_thrift_field(parent, field, BFS_THRIFT_STRUCT);
    return (struct bfs_thrift){ .out = parent->out };
}

static inline void bfs_thrift_end(struct bfs_thrift *thrift)
{
    bfs_buffer_put_u8(thrift->out, 0);
}

static inline void bfs_thrift_empty_struct(struct bfs_thrift *parent, int field)
{
    struct bfs_thrift empty = bfs_thrift_struct(parent, field);
    bfs_thrift_end(&empty);
}
