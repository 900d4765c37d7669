/* The columns that a lake's files have besides the table's. */
#pragma once

#include <stdint.h>

#define BFS_LAKE_ROW_ID_NAME "__bucketfs_row"
/* These three are Paimon's, from its SpecialFields. */
#define BFS_LAKE_KEY_PREFIX "_KEY_"
#define BFS_LAKE_SEQUENCE_NAME "_SEQUENCE_NUMBER"
#define BFS_LAKE_KIND_NAME "_VALUE_KIND"

enum {
    /* A key's copy has this plus its column's id. No column of a table has an id as high. */
    BFS_LAKE_KEY_FIELD_IDS = INT32_MAX / 2,
    /* Below the 200 highest, which Iceberg reserves. */
    BFS_LAKE_ROW_ID_FIELD_ID = 2147483000,
    BFS_LAKE_KIND_FIELD_ID = INT32_MAX - 2,
    BFS_LAKE_SEQUENCE_FIELD_ID = INT32_MAX - 1,

    BFS_LAKE_KIND_UPDATE_BEFORE = 1, /* an insert is 0 */
    BFS_LAKE_KIND_DELETE = 3,
    /* About how much memory the columns of one row group take. */
    BFS_LAKE_GROUP_BYTES = 8 << 20,
};
