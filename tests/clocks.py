"""Gives a daemon a wall clock that is wrong."""

SOURCE = """
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int clock_gettime(clockid_t clock, struct timespec *time)
{
    int rc = syscall(SYS_clock_gettime, clock, time);
    time->tv_sec += clock == CLOCK_REALTIME ? DAYS * 86400L : 0;
    return rc;
}
"""


def ahead(mount, days):
    """A prefix for mount.start()."""
    library = mount.scratch / f"clock-{days}.so"
    if not library.exists():
        words = ["cc", "-shared", "-fPIC", f"-DDAYS={days}", "-o", library, "-x", "c", "-"]
        mount.run(*words, stdin=SOURCE)
    checks = mount.environment["ASAN_OPTIONS"] + ":verify_asan_link_order=0"
    return ("env", f"LD_PRELOAD={library}", f"ASAN_OPTIONS={checks}")
