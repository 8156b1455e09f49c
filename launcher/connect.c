/* Reaches the worker through a socket in a private folder, and starts it if there is none.
 *
 * The launcher makes the listening socket and the worker inherits it. So calls can queue while
 * Python starts, and if it cannot start they all see their connections close.
 */
#include "launcher.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#define LISTENER 3 /* Where the worker expects it. */
#define LOCK_ATTEMPTS 2000

/* The folder, opened, if it is ours and nobody else can enter it. Otherwise -1. */
static int open_private_folder(char path[PATH_MAX])
{
    struct stat status;
    const char *parent = getenv("XDG_RUNTIME_DIR");
    /* After `su` the variable still names the first user's folder. */
    if (!parent || *parent != '/' || stat(parent, &status) != 0 || status.st_uid != geteuid())
        parent = getenv("TMPDIR");
    if (!parent || *parent != '/')
        parent = "/tmp";
    if (snprintf(path, PATH_MAX, "%s/shadir-%ju", parent, (uintmax_t)geteuid()) >= PATH_MAX)
        return -1;

    const int flags = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
    int folder = open(path, flags);
    if (folder < 0 && errno == ENOENT) {
        mkdir(path, S_IRWXU);
        folder = open(path, flags);
    }
    if (folder >= 0 && (fstat(folder, &status) != 0 || status.st_uid != geteuid() ||
                        (status.st_mode & (S_IRWXG | S_IRWXO)))) {
        close(folder);
        return -1;
    }
    return folder;
}

static bool is_same_user(int connection)
{
#ifdef __linux__
    struct ucred peer;
    socklen_t size = sizeof peer;
    return getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
           peer.uid == geteuid();
#else
    uid_t user;
    gid_t group;
    return getpeereid(connection, &user, &group) == 0 && user == geteuid();
#endif
}

static int try_connect(const struct sockaddr_un *address)
{
    int connection = socket(AF_UNIX, SOCK_STREAM, 0);
    if (connection < 0)
        return -1;
    if (connect(connection, (const struct sockaddr *)address, sizeof *address) != 0) {
        close(connection);
        return -1;
    }
    fcntl(connection, F_SETFD, FD_CLOEXEC);
    return connection;
}

/* A build tool waits until everyone has closed its pipes, so the worker must keep none. */
static bool keep_only(int listener)
{
    if (dup2(listener, LISTENER) < 0)
        return false;
    int null = open("/dev/null", O_RDWR);
    for (int stream = 0; stream < LISTENER; stream++)
        if (dup2(null, stream) < 0)
            return false;
    DIR *listing = opendir("/dev/fd");
    if (!listing)
        return false;
    for (struct dirent *entry; (entry = readdir(listing));) {
        int other = atoi(entry->d_name);
        if (other > LISTENER && other != dirfd(listing))
            close(other);
    }
    closedir(listing);
    return true;
}

static void become_worker(const char *script, const char *socket_path, int listener, int folder)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    /* Python resolves a relative PYTHONPATH in the caller's folder. The worker then leaves it. */
    if (fchdir(folder) == 0 && keep_only(listener))
        execl(script, script, "--serve", COMMAND, socket_path, (char *)NULL);
}

static void start_worker(const char *script, const char *socket_path, int listener, int folder)
{
    /* Twice, so that the worker is neither our child nor able to gain a terminal. */
    pid_t child = fork();
    if (child == 0) {
        if (setsid() >= 0 && fork() == 0)
            become_worker(script, socket_path, listener, folder);
        _exit(0);
    }
    if (child > 0)
        waitpid(child, NULL, 0);
}

static int listen_at(const struct sockaddr_un *address)
{
    int listener = socket(AF_UNIX, SOCK_STREAM, 0);
    if (listener < 0)
        return -1;
    unlink(address->sun_path); /* A worker that was killed leaves its socket behind. */
    mode_t mask = umask(S_IRWXG | S_IRWXO);
    bool bound = bind(listener, (const struct sockaddr *)address, sizeof *address) == 0;
    umask(mask);
    if (!bound || listen(listener, SOMAXCONN) != 0) {
        close(listener);
        return -1;
    }
    return listener;
}

/* Not for ever: the holder may have been suspended. */
static bool lock(int folder)
{
    for (int attempt = 0; attempt < LOCK_ATTEMPTS; attempt++) {
        if (flock(folder, LOCK_EX | LOCK_NB) == 0)
            return true;
        if (errno != EWOULDBLOCK)
            break;
        usleep(1000);
    }
    return false;
}

int connect_to_worker(const char *script, uint64_t identity, int working_folder)
{
    char folder_path[PATH_MAX];
    int folder = open_private_folder(folder_path);
    /* From inside, the address is short however long the path is, and the folder that was checked
     * is the one that is used. */
    if (folder < 0 || fchdir(folder) != 0)
        return -1;
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%016" PRIx64, identity);

    int connection = try_connect(&address);
    if (connection < 0 && lock(folder)) {
        /* Another call may have started it while we waited. */
        connection = try_connect(&address);
        int listener = connection < 0 ? listen_at(&address) : -1;
        flock(folder, LOCK_UN);
        if (listener >= 0) {
            char socket_path[PATH_MAX + sizeof address.sun_path];
            snprintf(socket_path, sizeof socket_path, "%s/%s", folder_path, address.sun_path);
            start_worker(script, socket_path, listener, working_folder);
            close(listener);
            connection = try_connect(&address);
        }
    }
    close(folder);
    if (fchdir(working_folder) != 0) {
        perror(COMMAND ": error: cannot return to the working directory");
        exit(1);
    }
    return connection >= 0 && is_same_user(connection) ? connection : -1;
}
