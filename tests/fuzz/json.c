/* JSON Lines, arrays and pretty-printed objects. */
#include "tests/fuzz/rows.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes)
{
    fuzz_rows(BFS_INPUT_JSONL, data, size_bytes);
    return 0;
}
