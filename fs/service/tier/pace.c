#include "fs/service/tier/pace.h"

#include "layout/base/clock.h"

enum {
    FIRST_PAUSE_MS = 1000,
    SHORTEST_PAUSE_LIMIT_MS = 2000, /* pauses grow up to the table's freshness, within these two */
    LONGEST_PAUSE_LIMIT_MS = 60000,
    SHORTEST_CHECK_MS = 5000, /* an idle table's lake is read once in its freshness, or this */
    POLL_ALLOWANCE_MS = 500,  /* a round starts this early, as the scheduler looks only so often */
};

/* A round starts early by as long as the last one took, so that its rows are in the lake within the
 * freshness. */
int bfs_pace_choose_round(struct bfs_pace *pace, const struct bfs_sighting *sighting)
{
    int64_t now_ms = bfs_clock_steady_ms();
    int64_t freshness_ms = sighting->definition->config.lake.freshness_ms;
    bool is_redefined = pace->checked_definition_us != sighting->definition->made_us;
    if (sighting->is_behind) {
        int64_t early_ms = BFS_MIN(pace->took_ms + POLL_ALLOWANCE_MS, freshness_ms / 2);
        int64_t at_ms = BFS_MAX(now_ms - sighting->behind_ms + freshness_ms - early_ms, 1);
        pace->tier_at_ms = pace->tier_at_ms == 0 ? at_ms : BFS_MIN(pace->tier_at_ms, at_ms);
    }
    /* A change of options may be the cure, so it ends a pause. */
    if (now_ms < pace->retry_at_ms && !is_redefined)
        return -1;
    if (pace->tier_at_ms != 0 && pace->tier_at_ms <= now_ms)
        return BFS_ROUND_TIER;
    bool must_sweep = pace->sweep_at_ms != 0 && pace->sweep_at_ms <= now_ms;
    bool must_check =
        pace->tier_at_ms == 0 && pace->check_at_ms != 0 && pace->check_at_ms <= now_ms;
    return is_redefined || must_sweep || must_check || pace->pause_ms > 0 ? BFS_ROUND_CHECK : -1;
}

static void back_off(struct bfs_pace *pace, const struct bfs_round_outcome *outcome, int64_t now_ms)
{
    int64_t limit_ms =
        BFS_MAX(outcome->definition->config.lake.freshness_ms, SHORTEST_PAUSE_LIMIT_MS);
    limit_ms = BFS_MIN(limit_ms, LONGEST_PAUSE_LIMIT_MS);
    pace->pause_ms = pace->pause_ms == 0 ? FIRST_PAUSE_MS : BFS_MIN(2 * pace->pause_ms, limit_ms);
    pace->retry_at_ms = now_ms + pace->pause_ms;
    pace->failure = *outcome->failure;
    /* What failed is tried again, and not some lesser round that would clear the error. */
    if (outcome->kind == BFS_ROUND_TIER)
        pace->tier_at_ms = now_ms;
}

bool bfs_pace_record(struct bfs_pace *pace, const struct bfs_round_outcome *outcome,
                     const struct bfs_sweeper *sweeper)
{
    int64_t now_ms = bfs_clock_steady_ms();
    bool is_news = outcome->failure != NULL &&
                   (pace->pause_ms == 0 || strcmp(pace->failure.text, outcome->failure->text) != 0);
    pace->checked_definition_us = outcome->definition->made_us;
    pace->check_at_ms =
        now_ms + BFS_MAX(outcome->definition->config.lake.freshness_ms, SHORTEST_CHECK_MS);
    pace->sweep_at_ms = sweeper->may_have_expired ? BFS_MAX(sweeper->due_ms, 1) : 0;
    if (outcome->failure != NULL) {
        back_off(pace, outcome, now_ms);
    } else if (outcome->kind != BFS_ROUND_CHECK || pace->tier_at_ms == 0 ||
               pace->tier_at_ms > now_ms) {
        pace->pause_ms = pace->retry_at_ms = pace->tier_at_ms = 0;
        if (outcome->kind == BFS_ROUND_TIER)
            pace->took_ms = now_ms - outcome->started_ms;
    }
    return is_news;
}
