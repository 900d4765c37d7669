/* Runs a target on each file in the folder FUZZ_INPUTS: its seeds, and all that ever broke it. */
#include <criterion/criterion.h>
#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/fuzz/target.h"

static void replay(int folder, const char *name)
{
    struct stat status = { 0 };
    int fd = openat(folder, name, O_RDONLY | O_CLOEXEC);
    cr_assert(fd >= 0 && fstat(fd, &status) == 0, "cannot open %s", name);
    size_t size_bytes = (size_t)status.st_size;
    uint8_t *data = malloc(size_bytes + 1);
    cr_assert_eq(read(fd, data, size_bytes), status.st_size);
    fprintf(stderr, "replaying %s\n", name);
    LLVMFuzzerTestOneInput(data, size_bytes);
    free(data);
    close(fd);
}

Test(fuzz, no_saved_input_breaks_a_promise)
{
    const char *path = getenv("FUZZ_INPUTS");
    DIR *folder = path == NULL ? NULL : opendir(path);
    if (folder == NULL) {
        cr_assert_fail("FUZZ_INPUTS must name a folder");
        return;
    }
    size_t count = 0;
    for (const struct dirent *entry; (entry = readdir(folder)) != NULL;) {
        if (entry->d_name[0] == '.')
            continue;
        replay(dirfd(folder), entry->d_name);
        count++;
    }
    closedir(folder);
    cr_assert_gt(count, 0);
}
