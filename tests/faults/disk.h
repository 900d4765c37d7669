/* What a disk would hold of one folder's tree, while the real files play the kernel's cache.
 *
 * It promises no more than POSIX does. Syncing a file saves its bytes and not its name; syncing a
 * folder saves its own names only. Of the rest, a power cut keeps any sectors, any length and any
 * of a folder's changes. A sector and a rename are atomic. As in Linux, sectors whose sync has
 * failed stay in the cache and count as clean, so no later sync saves them.
 *
 * Each disk_note call follows the real one, and passes over what is outside the tree. One thread at
 * a time may change the tree. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    SECTOR_BYTES = 512
};

/* Makes an empty folder, which must outlive the disk. */
void disk_start(const char *root);
/* Removes it. */
void disk_finish(void);

/* The path is a file or folder that may be new. */
void disk_note_made(int folder, const char *path);
void disk_note_removed(int folder, const char *path);
/* Within one folder. */
void disk_note_renamed(int folder, const char *from, const char *to);
void disk_note_written(int fd, const void *data, size_t size_bytes, uint64_t offset);
void disk_note_truncated(int fd, uint64_t size_bytes);

/* A range of a file, or a folder. One that fails saves only some. */
void disk_sync(int fd, uint64_t offset, uint64_t size_bytes, bool fails);
void disk_sync_all(void);
/* With nothing open: leaves in the real files what a power cut might. */
void disk_cut_power(void);
