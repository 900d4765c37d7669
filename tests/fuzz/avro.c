/* Any bytes, as an Avro file that another program left in a lake, give records or a sentence. */
#include "layout/lake/avro.h"

#include "tests/fuzz/target.h"

enum {
    MOST_RECORDS = 1000
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes)
{
    struct bfs_avro_reader *reader = NULL;
    struct bfs_err err = { "" };
    int rc =
        bfs_avro_reader_open((struct bfs_slice){ (const char *)data, size_bytes }, &reader, &err);
    json_t *record;
    for (int count = 0;
         rc >= 0 && count < MOST_RECORDS && (rc = bfs_avro_reader_next(reader, &record, &err)) > 0;
         count++)
        json_decref(record);
    if (rc < 0)
        fuzz_check_sentence(&err);
    bfs_avro_reader_free(reader);
    return 0;
}
