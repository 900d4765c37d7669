/* What the command does when mount(8) runs it through a link such as /sbin/mount.bucketfs. */
#pragma once

#include <stdbool.h>

bool bfs_mount_helper_is_named(const char *program);
/* Takes the words after the program's name, and returns an exit status of mount(8). */
int bfs_mount_helper_run(char **words);
