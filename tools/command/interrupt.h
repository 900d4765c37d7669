/* Ctrl-C, SIGTERM and SIGHUP, put off until a command has cleaned up. */
#pragma once

#include "layout/base/error.h"

/* A signal that was being ignored, as under nohup, stays so. */
void bfs_interrupt_defer(void);
/* -EINTR once one has come. */
int bfs_interrupt_check(struct bfs_err *err);
/* Dies of the signal, if one has come, so that the shell sees why. */
void bfs_interrupt_deliver(void);
