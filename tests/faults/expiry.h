/* The table `expiring`, which has no lake: its rows expire, a tag keeps them, and the clock jumps.
 */
#pragma once

#include "tests/faults/steps.h"

/* Each creates the table instead, if it does not exist. */
int expiry_write_or_tag(struct move *move);
int expiry_expire(struct move *move);
int expiry_jump(struct move *move);

/* No fault is armed meanwhile. */
void expiry_observe(struct expiring_state *out);
