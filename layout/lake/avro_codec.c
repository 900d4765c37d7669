#include "layout/lake/avro_codec.h"

#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

#include "layout/base/cursor.h"

#define MAX_BLOCK_BYTES ((size_t)256 << 20)
#define STEP_BYTES ((size_t)64 << 10)

static char *make_room(struct bfs_buffer *out)
{
    return out->size > MAX_BLOCK_BYTES ? NULL : bfs_buffer_reserve(out, STEP_BYTES);
}

static bool unpack_null(struct bfs_slice block, struct bfs_buffer *out)
{
    bfs_buffer_put(out, block.data, block.size);
    return !out->failed;
}

static bool unpack_deflate(struct bfs_slice block, struct bfs_buffer *out)
{
    z_stream stream = { .next_in = (const Bytef *)block.data, .avail_in = (uInt)block.size };
    int status = inflateInit2(&stream, -MAX_WBITS);
    while (status == Z_OK && (stream.next_out = (Bytef *)make_room(out)) != NULL) {
        stream.avail_out = STEP_BYTES;
        status = inflate(&stream, Z_NO_FLUSH);
        out->size = stream.total_out;
    }
    inflateEnd(&stream);
    out->failed |= status == Z_MEM_ERROR;
    return status == Z_STREAM_END;
}

static bool unpack_zstandard(struct bfs_slice block, struct bfs_buffer *out)
{
    ZSTD_DCtx *context = ZSTD_createDCtx();
    ZSTD_inBuffer input = { block.data, block.size, 0 };
    bool is_whole = false;
    out->failed = context == NULL;
    while (context != NULL && !is_whole) {
        ZSTD_outBuffer output = { make_room(out), STEP_BYTES, 0 };
        if (output.dst == NULL)
            break;
        size_t wanted = ZSTD_decompressStream(context, &output, &input);
        out->size += output.pos;
        is_whole = wanted == 0 && input.pos == input.size;
        if (ZSTD_isError(wanted) || (input.pos == input.size && output.pos < output.size))
            break;
    }
    ZSTD_freeDCtx(context);
    return is_whole;
}

/* A tag's low two bits tell a literal from a copy with a distance of 1, 2 or 4 bytes. */
static bool unpack_snappy_element(struct bfs_cursor *in, struct bfs_buffer *out, size_t total_bytes)
{
    uint8_t tag = bfs_cursor_u8(in);
    size_t length = (size_t)(tag >> 2) + 1;
    if ((tag & 3) == 0) {
        if (length > 60)
            length = bfs_cursor_fixed(in, length - 60) + 1;
        struct bfs_slice literal = bfs_cursor_take(in, length);
        bfs_buffer_put(out, literal.data, literal.size);
        return !in->failed && out->size <= total_bytes;
    }
    size_t distance = bfs_cursor_fixed(in, (size_t)1 << ((tag & 3) - 1));
    if ((tag & 3) == 1) {
        length = 4 + ((tag >> 2) & 7);
        distance |= (size_t)(tag >> 5) << 8;
    }
    if (distance == 0 || distance > out->size || length > total_bytes - out->size)
        return false;
    for (; length > 0; length--, out->size++)
        out->data[out->size] = out->data[out->size - distance];
    return true;
}

/* Avro puts the big-endian CRC-32 of the records after them. */
static bool unpack_snappy(struct bfs_slice block, struct bfs_buffer *out)
{
    struct bfs_cursor in = bfs_cursor_over(block);
    size_t total_bytes = bfs_cursor_varint(&in);
    if (total_bytes > MAX_BLOCK_BYTES || bfs_buffer_reserve(out, total_bytes) == NULL)
        return false;
    while (out->size < total_bytes)
        if (!unpack_snappy_element(&in, out, total_bytes) || out->failed)
            return false;
    uint32_t checksum = __builtin_bswap32(bfs_cursor_u32(&in));
    return !in.failed && checksum == crc32(0, (const Bytef *)out->data, (uInt)out->size);
}

bfs_avro_unpack *bfs_avro_codec_find(const char *name)
{
    static const struct {
        const char *name;
        bfs_avro_unpack *unpack;
    } codecs[] = {
        { "null", unpack_null },
        { "deflate", unpack_deflate },
        { "zstandard", unpack_zstandard },
        { "snappy", unpack_snappy },
    };
    for (size_t i = 0; i < sizeof(codecs) / sizeof(codecs[0]); i++)
        if (strcmp(name, codecs[i].name) == 0)
            return codecs[i].unpack;
    return NULL;
}
