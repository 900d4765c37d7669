/* events csv|jsonl ROWS: prints seeded click events, the same ones in either format.
 *
 * They are spread evenly over eight days in time order. User ids are the square of a uniform
 * number, so low ones are busier; everything else is uniform. A CSV row is about 82 bytes. */
#include <stdio.h>

#include "layout/base/array.h"
#include "layout/base/units.h"

enum {
    DAYS = 8,
    DAY_SECONDS = 86400,
    USERS = 1000000,
    PAGES = 100000,
    PRICES = 50000,
};

static const char *const regions[] = { "ca-north", "us-south", "eu-north",
                                       "af-west",  "me-east",  "ap-central" };
static const char *const kinds[] = { "open", "scroll", "like", "checkout", "share" };
static const char *const sections[] = { "audio",   "bikes", "books",  "camp",   "decor",
                                        "fitness", "games", "garden", "gifts",  "home",
                                        "kids",    "lamps", "music",  "office", "pets",
                                        "shoes",   "tools", "toys",   "video",  "wine" };

struct event {
    unsigned day;
    unsigned second;
    unsigned millisecond;
    unsigned user;
    const char *region;
    const char *kind;
    const char *sections[2];
    unsigned page;
    unsigned cents;
};

/* The high half of a 64-bit linear congruential generator, scaled to [0, bound). */
static unsigned draw(uint64_t *state, uint64_t bound)
{
    *state = *state * UINT64_C(6364136223846793005) + 1;
    return (unsigned)((*state >> 32) * bound >> 32);
}

static struct event make_event(uint64_t *state, int64_t row, int64_t rows)
{
    int64_t second = row * DAYS * DAY_SECONDS / rows;
    uint64_t uniform = draw(state, 1 << 22);
    struct event event = { .day = 1 + second / DAY_SECONDS,
                           .second = second % DAY_SECONDS,
                           .user = uniform * uniform * USERS >> 44 };
    event.millisecond = draw(state, 1000);
    event.region = regions[draw(state, BFS_COUNT(regions))];
    event.kind = kinds[draw(state, BFS_COUNT(kinds))];
    event.sections[0] = sections[draw(state, BFS_COUNT(sections))];
    event.sections[1] = sections[draw(state, BFS_COUNT(sections))];
    event.page = draw(state, PAGES);
    event.cents = draw(state, PRICES);
    return event;
}

#define DAY "2026-01-%02u"
#define TIME DAY " %02u:%02u:%02u.%03u"
#define CSV_ROW DAY "," TIME ",%u,%s,%s,/%s/%s/%u,%u.%0*u\n"
#define JSON_ROW                                                                                \
    "{\"dt\":\"" DAY "\",\"ts\":\"" TIME "\",\"user_id\":%u,\"region\":\"%s\",\"kind\":\"%s\"," \
    "\"url\":\"/%s/%s/%u\",\"amount\":%u.%0*u}\n"

static void print_event(const struct event *event, bool as_json)
{
    unsigned fraction = event->cents % 100;
    bool is_short = fraction % 10 == 0; /* 1.5, not 1.50 */
    printf(as_json ? JSON_ROW : CSV_ROW, event->day, event->day, event->second / 3600,
           event->second / 60 % 60, event->second % 60, event->millisecond, event->user,
           event->region, event->kind, event->sections[0], event->sections[1], event->page,
           event->cents / 100, is_short ? 1 : 2, is_short ? fraction / 10 : fraction);
}

int main(int argc, char **argv)
{
    int64_t rows;
    if (argc != 3 || (strcmp(argv[1], "csv") != 0 && strcmp(argv[1], "jsonl") != 0) ||
        !bfs_units_integer(bfs_slice_of(argv[2]), &rows) || rows < 0 ||
        rows > INT64_MAX / DAYS / DAY_SECONDS) {
        fputs("Usage: events csv|jsonl ROWS\n", stderr);
        return 2;
    }
    bool as_json = strcmp(argv[1], "jsonl") == 0;
    if (!as_json)
        puts("dt,ts,user_id,region,kind,url,amount");
    uint64_t state = 1;
    for (int64_t row = 0; row < rows && !ferror(stdout); row++) {
        struct event event = make_event(&state, row, rows);
        print_event(&event, as_json);
    }
    if (fflush(stdout) != 0 || ferror(stdout)) {
        perror("events: cannot write");
        return 1;
    }
    return 0;
}
