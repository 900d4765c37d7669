/* TZif, RFC 8536: a header and a block with 32-bit times, which is skipped; the same with 64-bit
 * times; and a rule between newlines. Numbers are big-endian. */
#include "layout/route/zone.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "layout/base/array.h"
#include "layout/route/zone_rule.h"

#define ZONE_FOLDER "/usr/share/zoneinfo"

enum {
    LONGEST_NAME_BYTES = 128,
    LARGEST_FILE_BYTES = 64 << 10,
    HEADER_BYTES = 44,
    TYPE_BYTES = 6,
};

struct transition {
    int64_t time_s;
    int32_t offset_s;
};

struct bfs_zone {
    int32_t first_offset_s;
    bool has_rule;
    struct bfs_zone_rule rule;
    size_t count;
    struct transition transitions[];
};

struct block {
    size_t leap_count;
    size_t time_count;
    size_t type_count;
    const char *times;
    const char *type_of_time;
    const char *types;
};

static uint64_t big_endian(const char *bytes, size_t size)
{
    uint64_t number = 0;
    for (size_t i = 0; i < size; i++)
        number = number << 8 | (uint8_t)bytes[i];
    return number;
}

static bool take_block(struct bfs_slice *rest, size_t time_bytes, struct block *block)
{
    const char *header = rest->data;
    if (rest->size < HEADER_BYTES || memcmp(header, "TZif", 4) != 0 || header[4] < '2')
        return false;
    uint64_t indicator_count = big_endian(header + 20, 4) + big_endian(header + 24, 4);
    uint64_t abbreviation_bytes = big_endian(header + 40, 4);
    block->leap_count = big_endian(header + 28, 4);
    block->time_count = big_endian(header + 32, 4);
    block->type_count = big_endian(header + 36, 4);
    uint64_t size = HEADER_BYTES + block->time_count * (time_bytes + 1) +
                    block->type_count * TYPE_BYTES + abbreviation_bytes +
                    block->leap_count * (time_bytes + 4) + indicator_count;
    if (size > rest->size)
        return false;
    block->times = header + HEADER_BYTES;
    block->type_of_time = block->times + block->time_count * time_bytes;
    block->types = block->type_of_time + block->time_count;
    bfs_slice_advance(rest, size);
    return true;
}

static bool read_offset(const struct block *block, size_t type, int32_t *offset_s)
{
    if (type >= block->type_count)
        return false;
    *offset_s = (int32_t)big_endian(block->types + type * TYPE_BYTES, 4);
    return *offset_s >= -BFS_ZONE_LARGEST_OFFSET_S && *offset_s <= BFS_ZONE_LARGEST_OFFSET_S;
}

static bool read_transitions(const struct block *block, struct bfs_zone *zone)
{
    zone->count = block->time_count;
    for (size_t i = 0; i < zone->count; i++) {
        struct transition *transition = &zone->transitions[i];
        transition->time_s = (int64_t)big_endian(block->times + i * 8, 8);
        if (!read_offset(block, (uint8_t)block->type_of_time[i], &transition->offset_s) ||
            (i > 0 && transition->time_s <= transition[-1].time_s))
            return false;
    }
    return read_offset(block, 0, &zone->first_offset_s);
}

static bool read_footer(struct bfs_slice footer, struct bfs_zone *zone)
{
    if (footer.size < 2 || footer.data[0] != '\n' || footer.data[footer.size - 1] != '\n')
        return false;
    struct bfs_slice text = { footer.data + 1, footer.size - 2 };
    zone->has_rule = text.size > 0;
    return !zone->has_rule || bfs_zone_rule_parse(text, &zone->rule);
}

static int refuse_file(struct bfs_err *err)
{
    return bfs_err_set(err, -EINVAL,
                       "its file is damaged, counts leap seconds or is not a zone's; give a name "
                       "such as Europe/Berlin, or install tzdata again");
}

int bfs_zone_decode(struct bfs_slice file, struct bfs_zone **out, struct bfs_err *err)
{
    struct block block;
    *out = NULL;
    if (!take_block(&file, 4, &block) || !take_block(&file, 8, &block) || block.leap_count > 0)
        return refuse_file(err);
    struct bfs_zone *zone = calloc(1, sizeof(*zone) + block.time_count * sizeof(struct transition));
    if (zone == NULL)
        return bfs_err_memory(err);
    if (!read_transitions(&block, zone) || !read_footer(file, zone)) {
        free(zone);
        return refuse_file(err);
    }
    *out = zone;
    return 0;
}

/* With no dots, no name leaves the folder. Each part begins with a capital, which rules out the
 * entries that are not places, such as localtime, a link to the machine's own setting. */
static bool is_zone_name(const char *name)
{
    bool begins_part = true;
    for (const char *at = name; *at != '\0'; at++) {
        unsigned char byte = *at;
        if (begins_part ? !isupper(byte) : !isalnum(byte) && strchr("/_+-", byte) == NULL)
            return false;
        begins_part = byte == '/';
    }
    return !begins_part && strlen(name) <= LONGEST_NAME_BYTES;
}

/* Returns the file's size, or a negative errno. */
static ssize_t read_file(const char *name, char *bytes)
{
    char path[sizeof(ZONE_FOLDER) + LONGEST_NAME_BYTES + 1];
    snprintf(path, sizeof(path), ZONE_FOLDER "/%s", name);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return -errno;
    ssize_t size = read(fd, bytes, LARGEST_FILE_BYTES);
    if (size < 0)
        size = -errno;
    close(fd);
    return size;
}

int bfs_zone_load(const char *name, struct bfs_zone **out, struct bfs_err *err)
{
    *out = NULL;
    if (strcmp(name, "UTC") == 0)
        return 0;
    char *bytes = calloc(1, LARGEST_FILE_BYTES);
    if (bytes == NULL)
        return bfs_err_memory(err);
    ssize_t size = is_zone_name(name) ? read_file(name, bytes) : -ENOENT;
    int rc;
    if (size == -ENOENT || size == -ENOTDIR || size == -EISDIR)
        rc = bfs_err_set(err, -EINVAL,
                         "there is no such zone; give UTC, or install tzdata and give a name such "
                         "as Europe/Berlin");
    else if (size < 0)
        rc = bfs_err_set(err, (int)size, "cannot read it from " ZONE_FOLDER);
    else
        rc = bfs_zone_decode((struct bfs_slice){ bytes, (size_t)size }, out, err);
    if (rc < 0)
        bfs_err_wrap(err, "'%s'", bfs_show(bfs_slice_of(name)).text);
    free(bytes);
    return rc;
}

void bfs_zone_free(struct bfs_zone *zone)
{
    free(zone);
}

static size_t count_passed(const struct bfs_zone *zone, int64_t time_s)
{
    size_t low = 0;
    for (size_t high = zone->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (zone->transitions[middle].time_s <= time_s)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct bfs_zone_span bfs_zone_span_at(const struct bfs_zone *zone, int64_t time_s)
{
    struct bfs_zone_span span = { INT64_MIN, INT64_MAX, 0 };
    if (zone == NULL)
        return span;
    size_t passed = count_passed(zone, time_s);
    span.offset_s = passed == 0 ? zone->first_offset_s : zone->transitions[passed - 1].offset_s;
    if (passed < zone->count)
        span.end_s = zone->transitions[passed].time_s;
    else if (zone->has_rule)
        span = bfs_zone_rule_span_at(&zone->rule, time_s);
    if (passed > 0)
        span.first_s = BFS_MAX(span.first_s, zone->transitions[passed - 1].time_s);
    return span;
}
