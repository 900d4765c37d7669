/* Idle workers wait in one epoll set, where the device is armed for a single event. The worker that
 * gets the event is the only reader until it arms the device again, and in between it announces a
 * RELEASE to the barrier. No thread is woken just to take over the waiting.
 *
 * A worker that leaves nobody idle starts another. epoll wakes the newest waiter first, so spare
 * workers time out and leave, and an idle daemon has one.
 *
 * Slow requests may occupy only some of the workers; see turns.h. */
#include "fs/mount/loop.h"

#include <linux/fuse.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "fs/mount/request.h"
#include "fs/mount/turns.h"
#include "layout/base/clock.h"

enum {
    MAX_WORKERS = BFS_MOST_WRITES + BFS_MOST_STATEMENTS + 64,
    SPARE_WORKER_MS = 2000,
    FOLLOWER_GRACE_MS = 500,
    REQUEST_BYTES = BFS_MAX_WRITE_BYTES + 4096,
};

struct queued_request {
    struct bfs_turn turn; /* first, so that it leads back here */
    size_t size_bytes;
    uint64_t message[];
};

struct loop {
    struct bfs_loop_config config;
    int device;
    int epoll;

    pthread_mutex_t lock; /* protects all below */
    pthread_cond_t emptied;
    size_t workers;
    size_t idle;
    struct bfs_turns turns;
    bool has_leaver;
    pthread_t leaver; /* the last worker to leave; the next one joins it */
    int ending;       /* the negative errno that ended the loop, or 0 */
};

struct worker {
    struct loop *loop;
    uint64_t message[REQUEST_BYTES / sizeof(uint64_t)];
};

static void *work(void *argument);

static uint32_t opcode_of(const struct fuse_buf *request)
{
    return ((const struct fuse_in_header *)request->mem)->opcode;
}

static void end_loop(struct loop *loop, int reason)
{
    pthread_mutex_lock(&loop->lock);
    if (loop->ending == 0)
        loop->ending = reason;
    pthread_mutex_unlock(&loop->lock);
    eventfd_write(loop->config.stop_event, 1);
}

static int arm_device(const struct loop *loop, int operation)
{
    struct epoll_event event = { .events = EPOLLIN | EPOLLONESHOT, .data.fd = loop->device };
    return epoll_ctl(loop->epoll, operation, loop->device, &event) < 0 ? -errno : 0;
}

/* Only the one reader may call this. Returns 1 with a request, or 0 when none is waiting. */
static int receive(struct loop *loop, struct fuse_buf *request)
{
    ssize_t size;
    do {
        size = read(loop->device, request->mem, REQUEST_BYTES);
    } while (size < 0 && (errno == EINTR || errno == ENOENT)); /* ENOENT: it was withdrawn */
    if (size < 0)
        return errno == EAGAIN ? 0 : -errno;
    if ((size_t)size < sizeof(struct fuse_in_header))
        return -EIO;
    request->size = (size_t)size;

    if (opcode_of(request) == FUSE_RELEASE) {
        const struct fuse_in_header *header = request->mem;
        const struct fuse_release_in *release = (const void *)(header + 1);
        bfs_handle_announce_close(loop->config.server, bfs_request_handle(release->fh));
    }
    return 1;
}

/* With the lock held. */
static int start_worker(struct loop *loop)
{
    struct worker *worker = malloc(sizeof(*worker));
    if (worker == NULL)
        return -ENOMEM;
    worker->loop = loop;
    pthread_t thread;
    int rc = pthread_create(&thread, NULL, work, worker);
    if (rc != 0) {
        free(worker);
        return -rc;
    }
    loop->workers++;
    loop->idle++;
    return 0;
}

/* With the lock held. False when memory ran out. */
static bool enqueue(struct loop *loop, struct bfs_turn turn, const struct fuse_buf *request)
{
    struct queued_request *queued = malloc(sizeof(*queued) + request->size);
    if (queued == NULL)
        return false;
    queued->turn = turn;
    queued->size_bytes = request->size;
    memcpy(queued->message, request->mem, request->size);
    bfs_turns_wait(&loop->turns, &queued->turn);
    return true;
}

/* With the lock held, which it drops while a request runs. */
static void serve_queue(struct loop *loop, struct bfs_turn *ended)
{
    struct bfs_turn *next = bfs_turns_end(&loop->turns, ended);
    while (next != NULL) {
        struct queued_request *queued = (struct queued_request *)next;
        pthread_mutex_unlock(&loop->lock);
        struct fuse_buf request = { .mem = queued->message, .size = queued->size_bytes };
        fuse_session_process_buf(loop->config.session, &request);
        pthread_mutex_lock(&loop->lock);
        next = bfs_turns_end(&loop->turns, next);
        free(queued);
    }
}

static void serve(struct loop *loop, const struct fuse_buf *request)
{
    struct bfs_turn turn = bfs_turn_for(request->mem);

    pthread_mutex_lock(&loop->lock);
    if (!bfs_turns_have_room(&loop->turns, &turn) && enqueue(loop, turn, request)) {
        pthread_mutex_unlock(&loop->lock);
        return;
    }
    bfs_turns_begin(&loop->turns, &turn);
    loop->idle--;
    if (loop->idle == 0 && loop->workers < MAX_WORKERS)
        (void)start_worker(loop); /* without it, requests wait for a worker that is busy */
    pthread_mutex_unlock(&loop->lock);

    fuse_session_process_buf(loop->config.session, request);

    pthread_mutex_lock(&loop->lock);
    serve_queue(loop, &turn);
    loop->idle++;
    pthread_mutex_unlock(&loop->lock);
}

static void take_turn(struct loop *loop, struct worker *worker)
{
    struct fuse_buf request = { .mem = worker->message };
    int received = receive(loop, &request);
    /* libfuse keeps an INTERRUPT that came too late until a later request, so the RELEASE of the
     * process that was killed must not overtake it. */
    if (received > 0 && opcode_of(&request) == FUSE_INTERRUPT) {
        fuse_session_process_buf(loop->config.session, &request);
        received = 0;
    }
    int rc = received < 0 ? received : arm_device(loop, EPOLL_CTL_MOD);
    if (rc < 0)
        end_loop(loop, rc);
    if (received > 0)
        serve(loop, &request);
}

/* Takes a worker off the count, unless it is only spare and turns out to be needed. */
static bool leave(struct loop *loop, bool stopping)
{
    pthread_mutex_lock(&loop->lock);
    if (!stopping && loop->idle == 1) {
        pthread_mutex_unlock(&loop->lock);
        return false;
    }
    bool joins = loop->has_leaver;
    pthread_t previous = loop->leaver;
    loop->has_leaver = true;
    loop->leaver = pthread_self();
    loop->idle--;
    if (--loop->workers == 0)
        pthread_cond_signal(&loop->emptied);
    pthread_mutex_unlock(&loop->lock);
    if (joins)
        pthread_join(previous, NULL);
    return true;
}

static void *work(void *argument)
{
    struct worker *worker = argument;
    struct loop *loop = worker->loop;
    int timeout_ms = SPARE_WORKER_MS;
    for (;;) {
        struct epoll_event event;
        int count = epoll_wait(loop->epoll, &event, 1, timeout_ms);
        if (count < 0 && errno == EINTR)
            continue;
        if (count > 0 && event.data.fd == loop->device) {
            take_turn(loop, worker);
            timeout_ms = SPARE_WORKER_MS;
            continue;
        }
        if (count < 0)
            end_loop(loop, -errno);
        if (leave(loop, count != 0))
            break;
        timeout_ms = -1;
    }
    free(worker);
    return NULL;
}

static int run_workers(struct loop *loop, struct bfs_err *err)
{
    pthread_mutex_lock(&loop->lock);
    int rc = start_worker(loop);
    pthread_mutex_unlock(&loop->lock);
    if (rc < 0)
        return bfs_err_system(err, rc, "cannot start a thread");
    if (loop->config.ready != NULL)
        loop->config.ready(loop->config.context);

    struct pollfd stop = { .fd = loop->config.stop_event, .events = POLLIN };
    while (poll(&stop, 1, -1) < 0)
        continue;
    if (loop->config.stopping != NULL)
        loop->config.stopping(loop->config.context);

    pthread_mutex_lock(&loop->lock);
    while (loop->workers > 0)
        pthread_cond_wait(&loop->emptied, &loop->lock);
    pthread_mutex_unlock(&loop->lock);
    pthread_join(loop->leaver, NULL);
    return 0;
}

static bool comes_from_follower(const struct fuse_buf *request)
{
    const void *body = (const struct fuse_in_header *)request->mem + 1;
    if (opcode_of(request) == FUSE_READ)
        return bfs_request_handle(((const struct fuse_read_in *)body)->fh)->topic != NULL;
    if (opcode_of(request) == FUSE_POLL)
        return bfs_request_handle(((const struct fuse_poll_in *)body)->fh)->topic != NULL;
    if (opcode_of(request) == FUSE_FLUSH)
        return bfs_request_handle(((const struct fuse_flush_in *)body)->fh)->topic != NULL;
    return false;
}

/* Files that were closed before the stop still get their last rows stored, and followers that were
 * between two reads get a moment to find the end of their files. Any other request is left waiting,
 * so this ends, and it fails when the device is closed. */
static void drain(struct loop *loop, struct fuse_buf *request)
{
    int64_t deadline_ms = bfs_clock_steady_ms() + FOLLOWER_GRACE_MS;
    while (loop->ending == 0) {
        int64_t left_ms = deadline_ms - bfs_clock_steady_ms();
        bool lingers = left_ms > 0 && bfs_notifier_has_followers(&loop->config.server->notifier);
        int rc = receive(loop, request);
        if (rc < 0 || (rc == 0 && !lingers)) {
            loop->ending = rc;
            return;
        }
        if (rc == 0)
            poll(&(struct pollfd){ .fd = loop->device, .events = POLLIN }, 1, (int)left_ms);
        else if (opcode_of(request) == FUSE_RELEASE || (lingers && comes_from_follower(request)))
            fuse_session_process_buf(loop->config.session, request);
    }
}

static int serve_until_stopped(struct loop *loop, struct bfs_err *err)
{
    struct bfs_server *server = loop->config.server;
    int rc = bfs_notifier_start(&server->notifier, err);
    if (rc < 0)
        return rc;
    rc = run_workers(loop, err);
    bfs_locks_stop(&server->locks);
    bfs_notifier_stop(&server->notifier);
    return rc;
}

/* The kernel queued INIT when it mounted, so this does not wait. */
static int answer_init(struct loop *loop, struct fuse_buf *request, struct bfs_err *err)
{
    int rc = receive(loop, request);
    if (rc <= 0)
        return bfs_err_system(err, rc, "cannot read the kernel's first request");
    return bfs_handshake_answer(&loop->config.server->handshake, loop->config.session, request,
                                err);
}

static int watch(struct loop *loop, struct bfs_err *err)
{
    int stop_event = loop->config.stop_event;
    struct epoll_event stop = { .events = EPOLLIN, .data.fd = stop_event };
    loop->epoll = epoll_create1(EPOLL_CLOEXEC);
    if (loop->epoll < 0 || fcntl(loop->device, F_SETFL, O_NONBLOCK) < 0 ||
        epoll_ctl(loop->epoll, EPOLL_CTL_ADD, stop_event, &stop) < 0 ||
        arm_device(loop, EPOLL_CTL_ADD) < 0)
        return bfs_err_system(err, -errno, "cannot wait for the kernel's requests");
    return 0;
}

int bfs_loop_run(const struct bfs_loop_config *config, bool *disconnected, struct bfs_err *err)
{
    struct loop loop = { .config = *config,
                         .device = fuse_session_fd(config->session),
                         .epoll = -1,
                         .lock = PTHREAD_MUTEX_INITIALIZER,
                         .emptied = PTHREAD_COND_INITIALIZER };
    bfs_turns_init(&loop.turns);
    struct fuse_buf request = { .mem = malloc(REQUEST_BYTES) };

    int rc = request.mem == NULL ? bfs_err_memory(err) : answer_init(&loop, &request, err);
    if (rc == 0)
        rc = watch(&loop, err);
    if (rc == 0)
        rc = serve_until_stopped(&loop, err);
    if (rc == 0)
        drain(&loop, &request);

    *disconnected = loop.ending == -ENODEV || loop.ending == -ECONNABORTED;
    if (rc == 0 && loop.ending < 0 && !*disconnected)
        rc = bfs_err_system(err, loop.ending, "cannot read the kernel's requests");
    if (loop.epoll >= 0)
        close(loop.epoll);
    free(request.mem);
    return rc;
}
