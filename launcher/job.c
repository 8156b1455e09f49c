/* Hands a call to the worker, relays signals to it, and ends as it ended.
 *
 * src/shadir/cli/worker/protocol.py describes the messages.
 */
#include "launcher.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#ifndef O_PATH
#define O_PATH O_RDONLY
#endif

#define NO_RETURN (-1)
/* Long enough for Python to start on a loaded machine. A worker that takes longer is stuck. */
#define GREETING_MILLISECONDS 10000

static const int RELAYED[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP};

static pid_t job_group;
static volatile sig_atomic_t last_relayed;

static void list_descriptors(struct inheritance *inheritance)
{
    struct pollfd all[DESCRIPTOR_LIMIT];
    for (int number = 0; number < DESCRIPTOR_LIMIT; number++)
        all[number] = (struct pollfd){.fd = number};
#ifdef __linux__
    /* One call rules out nearly all. Elsewhere it would also rule out devices. */
    poll(all, DESCRIPTOR_LIMIT, 0);
#endif
    inheritance->count = 0;
    for (int number = 0; number < DESCRIPTOR_LIMIT; number++)
        if (!(all[number].revents & POLLNVAL) && fcntl(number, F_GETFD) >= 0)
            inheritance->descriptors[inheritance->count++] = number;
}

bool find_inheritance(struct inheritance *inheritance)
{
    list_descriptors(inheritance);
    inheritance->folder = open(".", O_PATH | O_DIRECTORY | O_CLOEXEC);
    int ends[2];
    if (inheritance->folder < 0 || pipe(ends) != 0)
        return false;
    fcntl(ends[0], F_SETFD, FD_CLOEXEC);
    fcntl(ends[1], F_SETFD, FD_CLOEXEC);
    inheritance->lifeline = ends[0];
    return true;
}

static bool receive(int connection, void *bytes, size_t size)
{
    ssize_t received;
    do
        received = recv(connection, bytes, size, MSG_WAITALL);
    while (received < 0 && errno == EINTR);
    return received == (ssize_t)size;
}

/* The process group that will run the job, or 0 if the worker is dead, stuck or outdated. */
static pid_t receive_greeting(int connection)
{
    struct pollfd event = {.fd = connection, .events = POLLIN};
    struct {
        int32_t process;
        uint32_t size;
    } greeting;
    if (poll(&event, 1, GREETING_MILLISECONDS) != 1 ||
        !receive(connection, &greeting, sizeof greeting) || greeting.process <= 1)
        return 0;
    char *listing = malloc(greeting.size);
    bool is_fit = listing && receive(connection, listing, greeting.size) &&
                  is_current(listing, greeting.size);
    free(listing);
    return is_fit ? greeting.process : 0;
}

/* The descriptors travel with the first piece. */
static bool send_all(int connection, char *bytes, size_t size, const struct inheritance *with)
{
    union {
        struct cmsghdr header;
        char space[CMSG_SPACE((DESCRIPTOR_LIMIT + 2) * sizeof(int))];
    } control;
    size_t listed = (size_t)with->count * sizeof(int);
    const int own[] = {with->folder, with->lifeline};
    memset(&control, 0, sizeof control);
    control.header.cmsg_level = SOL_SOCKET;
    control.header.cmsg_type = SCM_RIGHTS;
    control.header.cmsg_len = CMSG_LEN(listed + sizeof own);
    memcpy(CMSG_DATA(&control.header), with->descriptors, listed);
    memcpy(CMSG_DATA(&control.header) + listed, own, sizeof own);

    struct iovec rest = {bytes, size};
    struct msghdr message = {.msg_iov = &rest, .msg_iovlen = 1, .msg_control = &control};
    message.msg_controllen = CMSG_SPACE(listed + sizeof own);
    while (rest.iov_len > 0) {
        ssize_t sent = sendmsg(connection, &message, MSG_NOSIGNAL);
        if (sent < 0 && errno == EINTR)
            continue;
        if (sent < 0)
            return false;
        rest.iov_base = (char *)rest.iov_base + sent;
        rest.iov_len -= (size_t)sent;
        message.msg_control = NULL;
        message.msg_controllen = 0;
    }
    return true;
}

static size_t size_of_strings(char **strings)
{
    size_t size = 0;
    for (; *strings; strings++)
        size += strlen(*strings) + 1;
    return size;
}

static char *append_strings(char *end, char **strings)
{
    for (; *strings; strings++)
        end = stpcpy(end, *strings) + 1;
    return end;
}

static bool send_call(int connection, char **arguments, const struct inheritance *inheritance)
{
    mode_t mask = umask(0);
    umask(mask);
    const uint32_t header[] = {
        mask,
        (uint32_t)inheritance->count,
        (uint32_t)size_of_strings(arguments),
        (uint32_t)size_of_strings(environ),
    };
    size_t size = sizeof header + header[1] + header[2] + header[3];
    char *call = malloc(size);
    if (!call)
        return false;
    memcpy(call, header, sizeof header);
    char *end = call + sizeof header;
    for (int i = 0; i < inheritance->count; i++)
        *end++ = (char)inheritance->descriptors[i];
    append_strings(append_strings(end, arguments), environ);
    bool sent = send_all(connection, call, size, inheritance);
    free(call);
    return sent;
}

static void relay(int number)
{
    int saved = errno;
    if (number == SIGTSTP) {
        /* The job's process group is orphaned, so it would ignore SIGTSTP itself. */
        kill(-job_group, SIGSTOP);
        raise(SIGSTOP);
        kill(-job_group, SIGCONT);
    } else {
        last_relayed = number;
        kill(-job_group, number);
    }
    errno = saved;
}

/* A signal that the caller ignores, as nohup does, stays ignored. */
static void handle_signals(void (*handler)(int))
{
    for (size_t i = 0; i < COUNT(RELAYED); i++) {
        struct sigaction before, action = {.sa_handler = handler};
        if (sigaction(RELAYED[i], NULL, &before) == 0 && before.sa_handler != SIG_IGN)
            sigaction(RELAYED[i], &action, NULL);
    }
}

void run_job(int connection, char **arguments, const struct inheritance *inheritance)
{
    job_group = receive_greeting(connection);
    if (!job_group)
        return;
    off_t input_start = lseek(STDIN_FILENO, 0, SEEK_CUR);

    handle_signals(relay);
    int32_t answer = 0;
    bool can_repeat = true, finished = false;
    if (send_call(connection, arguments, inheritance))
        while (!finished && receive(connection, &answer, sizeof answer)) {
            finished = answer != NO_RETURN;
            can_repeat = false;
        }
    handle_signals(SIG_DFL);

    if (finished) {
        /* The process may take another call only once no signal of ours can reach it. */
        if (!last_relayed)
            send(connection, "", 1, MSG_NOSIGNAL);
        exit(answer);
    }
    if (last_relayed)
        raise(last_relayed);
    /* A compiler that the job started may have outlived it. */
    kill(-job_group, SIGKILL);
    if (!can_repeat) {
        fputs(COMMAND ": error: the worker died in mid-call, and the call cannot be repeated: it"
                      " had used a stream, or replaced its input\n", stderr);
        exit(1);
    }
    if (input_start >= 0)
        lseek(STDIN_FILENO, input_start, SEEK_SET);
}
