#include "layout/text/unpack.h"

#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

enum {
    GZIP_ONLY = 16, /* added to zlib's window bits */
    LARGEST_WINDOW_BITS = 25,
};

static const struct signature {
    const char *start; /* ? is any byte */
    enum bfs_packing packing;
    const char *refusal;
} signatures[] = {
    { "\x1F\x8B", BFS_PACKING_GZIP, NULL },
    { "\x28\xB5\x2F\xFD", BFS_PACKING_ZSTD, NULL },
    { "P*M\x18", BFS_PACKING_ZSTD, NULL }, /* the skippable frame of pzstd */
    { "^*M\x18", BFS_PACKING_ZSTD, NULL }, /* and that of a seekable file */
    { "BZh?1AY&SY", .refusal = "bzip2 is not read; pipe it through bzip2 -d" },
    { "\xFD\x37zXZ", .refusal = "xz is not read; pipe it through xz -d" },
    { "\x04\x22\x4D\x18", .refusal = "lz4 is not read; pipe it through lz4 -d" },
    { "PK\x03\x04",
      .refusal = "a zip archive or a workbook is not read; pipe it through funzip, or save it as "
                 "CSV" },
    { "PAR1\x15", .refusal = "Parquet is not read as input; export it as CSV or JSON Lines" },
    { "ARROW1??\xFF", .refusal = "Arrow is not read as input; export it as CSV or JSON Lines" },
    { "Obj\x01", .refusal = "Avro is not read as input; export it as CSV or JSON Lines" },
    { "\xD0\xCF\x11\xE0", .refusal = "a workbook is not read; save it as CSV" },
};

/* The signature that start has, or that it may turn out to have. */
static const struct signature *find_signature(struct bfs_slice start)
{
    for (size_t i = 0; i < BFS_COUNT(signatures); i++) {
        const char *wanted = signatures[i].start;
        size_t size = BFS_MIN(start.size, strlen(wanted));
        size_t at = 0;
        while (at < size && (wanted[at] == '?' || wanted[at] == start.data[at]))
            at++;
        if (at == size)
            return &signatures[i];
    }
    return NULL;
}

static int begin_member(struct bfs_unpacker *unpacker, enum bfs_packing packing,
                        struct bfs_err *err)
{
    if (packing == BFS_PACKING_GZIP) {
        unpacker->gzip = calloc(1, sizeof(*unpacker->gzip));
        if (unpacker->gzip == NULL || inflateInit2(unpacker->gzip, GZIP_ONLY + MAX_WBITS) != Z_OK)
            return bfs_err_memory(err);
    } else {
        unpacker->zstd = ZSTD_createDCtx();
        if (unpacker->zstd == NULL ||
            ZSTD_isError(
                ZSTD_DCtx_setParameter(unpacker->zstd, ZSTD_d_windowLogMax, LARGEST_WINDOW_BITS)))
            return bfs_err_memory(err);
    }
    unpacker->packing = packing;
    unpacker->packed = true;
    return 0;
}

static void end_member(struct bfs_unpacker *unpacker)
{
    if (unpacker->gzip != NULL)
        inflateEnd(unpacker->gzip);
    free(unpacker->gzip);
    ZSTD_freeDCtx(unpacker->zstd);
    unpacker->gzip = NULL;
    unpacker->zstd = NULL;
    unpacker->packing = BFS_PACKING_UNKNOWN;
}

/* Leaves the packing unknown, and the input used up, if it is too early to tell. */
static int detect(struct bfs_unpacker *unpacker, struct bfs_err *err)
{
    struct bfs_lookahead *lookahead = &unpacker->lookahead;
    /* Tapes and block devices pad a file with zeros. */
    while (unpacker->packed && lookahead->held.size == 0 && lookahead->input.size > 0 &&
           lookahead->input.data[0] == '\0')
        bfs_slice_advance(&lookahead->input, 1);
    struct bfs_slice start = bfs_lookahead_peek(lookahead);
    if (start.size == 0)
        return 0;
    const struct signature *signature = find_signature(start);
    bool whole = signature != NULL && start.size >= strlen(signature->start);
    if (signature != NULL && !whole && !lookahead->finished) {
        bfs_lookahead_hold(lookahead, start);
        return 0;
    }
    if (whole && signature->refusal != NULL)
        return bfs_err_set(err, -EINVAL, "%s", signature->refusal);
    if (whole)
        return begin_member(unpacker, signature->packing, err);
    if (unpacker->packed)
        return bfs_err_set(err, -EINVAL,
                           "the compressed input is followed by bytes that are not a whole gzip "
                           "or zstd member; write them separately, or copy the file again");
    unpacker->packing = BFS_PACKING_NONE;
    return 0;
}

/* These two return how many bytes they put in the chunk. */
static int inflate_gzip(struct bfs_unpacker *unpacker, struct bfs_slice *input, struct bfs_err *err)
{
    z_stream *gzip = unpacker->gzip;
    uInt offered = (uInt)BFS_MIN(input->size, BFS_CHUNK_BYTES);
    gzip->next_in = (const Bytef *)input->data;
    gzip->avail_in = offered;
    gzip->next_out = (Bytef *)unpacker->chunk;
    gzip->avail_out = BFS_CHUNK_BYTES;
    int status = inflate(gzip, Z_NO_FLUSH);
    if (status == Z_MEM_ERROR)
        return bfs_err_memory(err);
    if (status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR)
        return bfs_err_set(err, -EINVAL, "the gzip input is damaged (%s); copy the file again",
                           gzip->msg != NULL ? gzip->msg : zError(status));
    bfs_slice_advance(input, offered - gzip->avail_in);
    int size = BFS_CHUNK_BYTES - (int)gzip->avail_out;
    if (status == Z_STREAM_END)
        end_member(unpacker);
    return size;
}

static int inflate_zstd(struct bfs_unpacker *unpacker, struct bfs_slice *input, struct bfs_err *err)
{
    ZSTD_inBuffer from = { input->size > 0 ? input->data : "", input->size, 0 };
    ZSTD_outBuffer to = { unpacker->chunk, BFS_CHUNK_BYTES, 0 };
    size_t status = ZSTD_decompressStream(unpacker->zstd, &to, &from);
    if (ZSTD_getErrorCode(status) == ZSTD_error_memory_allocation)
        return bfs_err_memory(err);
    if (ZSTD_getErrorCode(status) == ZSTD_error_frameParameter_windowTooLarge)
        return bfs_err_set(err, -EINVAL,
                           "the zstd input needs a window past the limit of %d MiB; pipe it "
                           "through zstd -d --long=31",
                           (1 << LARGEST_WINDOW_BITS) >> 20);
    if (ZSTD_isError(status))
        return bfs_err_set(err, -EINVAL, "the zstd input is damaged (%s); copy the file again",
                           ZSTD_getErrorName(status));
    bfs_slice_advance(input, from.pos);
    if (status == 0)
        end_member(unpacker);
    return (int)to.pos;
}

int bfs_unpacker_next(struct bfs_unpacker *unpacker, struct bfs_slice *bytes, struct bfs_err *err)
{
    for (;;) {
        int rc = unpacker->packing == BFS_PACKING_UNKNOWN ? detect(unpacker, err) : 0;
        if (rc < 0 || unpacker->packing == BFS_PACKING_UNKNOWN)
            return rc;
        if (unpacker->packing == BFS_PACKING_NONE) {
            *bytes = bfs_lookahead_take(&unpacker->lookahead, SIZE_MAX);
            return bytes->size > 0;
        }
        struct bfs_slice *input = bfs_lookahead_front(&unpacker->lookahead);
        if (input->size == 0 && !unpacker->brimful)
            return 0;
        if (unpacker->chunk == NULL)
            unpacker->chunk = malloc(BFS_CHUNK_BYTES);
        if (unpacker->chunk == NULL)
            return bfs_err_memory(err);
        int size = unpacker->packing == BFS_PACKING_GZIP ? inflate_gzip(unpacker, input, err)
                                                         : inflate_zstd(unpacker, input, err);
        if (size < 0)
            return size;
        unpacker->brimful = size == BFS_CHUNK_BYTES;
        *bytes = (struct bfs_slice){ unpacker->chunk, (size_t)size };
        if (size > 0)
            return 1;
    }
}

const char *bfs_unpacker_unfinished(const struct bfs_unpacker *unpacker)
{
    if (unpacker->packing == BFS_PACKING_GZIP)
        return "the gzip input is truncated, so rows are missing; copy the file again";
    if (unpacker->packing == BFS_PACKING_ZSTD)
        return "the zstd input is truncated, so rows are missing; copy the file again";
    return NULL;
}

void bfs_unpacker_rest(struct bfs_unpacker *unpacker)
{
    free(unpacker->chunk);
    unpacker->chunk = NULL;
}

void bfs_unpacker_free(struct bfs_unpacker *unpacker)
{
    end_member(unpacker);
    bfs_unpacker_rest(unpacker);
}
