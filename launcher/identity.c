/* Decides which worker may serve a call.
 *
 * Some of a process's state cannot be handed over: Python reads it once at start-up, or the kernel
 * lets it change in one direction only. All of that is hashed into the name of the socket, so a
 * call only meets a worker that was started by a call like itself.
 */
#include "launcher.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>
#ifdef __linux__
#include <sched.h>
#include <sys/prctl.h>
#endif
#ifdef __APPLE__
#define st_ctim st_ctimespec
#endif

/* In a listing: a file's inode, and its time of change. */
#define VERSION_SIZE 16

/* How the variables begin that the loader, Python or the worker reads at start-up. */
static const char *const START_UP_VARIABLES[] = {
    "PYTHON", "SHADIR_", "LANG", "LC_", "LD_", "DYLD_", "HOME=",
};
/* Each of these watches or changes one process, from its start to its end. */
static const char *const PER_PROCESS_VARIABLES[] = {
    "LD_PRELOAD",    "DYLD_INSERT_LIBRARIES",   "PYTHONINSPECT",
    "PYTHONVERBOSE", "PYTHONPROFILEIMPORTTIME",
};
static const int LIMITS[] = {
    RLIMIT_AS, RLIMIT_CORE, RLIMIT_DATA, RLIMIT_FSIZE, RLIMIT_NOFILE, RLIMIT_NPROC, RLIMIT_STACK,
};

static bool is_limited_below(int resource, rlim_t least)
{
    struct rlimit limit;
    return getrlimit(resource, &limit) != 0 || limit.rlim_cur < least;
}

/* The worker has no controlling terminal, and is not given our highest descriptors. */
static bool is_out_of_reach(const char *argument)
{
    const char *descriptor = strstr(argument, "/fd/");
    return strstr(argument, "/dev/tty") ||
           (descriptor && strtol(descriptor + strlen("/fd/"), NULL, 10) >= DESCRIPTOR_LIMIT);
}

bool needs_own_process(char **arguments)
{
    const char *wanted = getenv("SHADIR_SERVER");
    if (wanted && strcmp(wanted, "0") == 0)
        return true;
    for (size_t i = 0; i < COUNT(PER_PROCESS_VARIABLES); i++) {
        const char *value = getenv(PER_PROCESS_VARIABLES[i]);
        if (value && *value)
            return true;
    }
    for (; *arguments; arguments++)
        if (is_out_of_reach(*arguments))
            return true;
    /* A limit on CPU time would count the calls before this one. */
    return is_limited_below(RLIMIT_CPU, RLIM_INFINITY) ||
           is_limited_below(RLIMIT_NOFILE, DESCRIPTOR_LIMIT + OWN_DESCRIPTORS) ||
           getuid() != geteuid();
}

/* FNV-1a. It needs no strength, as only this user can make sockets in the folder. */
#define EMPTY_HASH UINT64_C(0xcbf29ce484222325)

static void add_bytes(uint64_t *hash, const void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        *hash = (*hash ^ ((const unsigned char *)bytes)[i]) * UINT64_C(0x100000001b3);
}

static void add_number(uint64_t *hash, uint64_t number)
{
    add_bytes(hash, &number, sizeof number);
}

static void add_file(uint64_t *hash, const char *path, bool with_version)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return;
    add_number(hash, (uint64_t)status.st_dev);
    add_number(hash, status.st_ino);
    if (with_version) {
        add_number(hash, (uint64_t)status.st_ctim.tv_sec);
        add_number(hash, (uint64_t)status.st_ctim.tv_nsec);
    }
}

static bool has_relative_entry(const char *paths)
{
    while (*paths == '/' && (paths = strchr(paths, ':')))
        paths++;
    return paths != NULL;
}

static void add_environment(uint64_t *hash)
{
    uint64_t sum = 0; /* Shells do not keep the variables in order. */
    for (char **entry = environ; *entry; entry++)
        for (size_t i = 0; i < COUNT(START_UP_VARIABLES); i++)
            if (strncmp(*entry, START_UP_VARIABLES[i], strlen(START_UP_VARIABLES[i])) == 0) {
                uint64_t one = EMPTY_HASH;
                add_bytes(&one, *entry, strlen(*entry) + 1);
                sum += one;
            }
    add_number(hash, sum);
    const char *paths = getenv("PYTHONPATH");
    if (paths && *paths && has_relative_entry(paths))
        add_file(hash, ".", false);
}

static void add_groups(uint64_t *hash)
{
    int count = getgroups(0, NULL);
    gid_t *groups = count > 0 ? calloc((size_t)count, sizeof *groups) : NULL;
    if (groups && getgroups(count, groups) == count)
        add_bytes(hash, groups, (size_t)count * sizeof *groups);
    free(groups);
    add_number(hash, getgid());
    add_number(hash, getegid());
}

#ifdef __linux__
#include <linux/capability.h>
#include <sys/syscall.h>

static void add_confinement(uint64_t *hash)
{
    static const char *const namespaces[] = {
        "/proc/self/ns/mnt", "/proc/self/ns/net", "/proc/self/ns/pid", "/proc/self/ns/user",
    };
    char text[4096];
    ssize_t size;
    for (size_t i = 0; i < COUNT(namespaces); i++)
        if ((size = readlink(namespaces[i], text, sizeof text)) > 0)
            add_bytes(hash, text, (size_t)size);

    int file = open("/proc/self/cgroup", O_RDONLY | O_CLOEXEC);
    if (file >= 0) {
        if ((size = read(file, text, sizeof text)) > 0)
            add_bytes(hash, text, (size_t)size);
        close(file);
    }

    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct capabilities[_LINUX_CAPABILITY_U32S_3] = {{0, 0, 0}};
    if (syscall(SYS_capget, &header, capabilities) == 0)
        add_bytes(hash, capabilities, sizeof capabilities);
    /* Seccomp filters and Landlock both set this. */
    add_number(hash, (uint64_t)prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0));

    cpu_set_t processors;
    if (sched_getaffinity(0, sizeof processors, &processors) == 0)
        add_bytes(hash, &processors, sizeof processors);
    add_number(hash, (uint64_t)sched_getscheduler(0));
}
#endif

uint64_t worker_identity(const char *launcher, const char *script)
{
    uint64_t hash = EMPTY_HASH;
    /* An install writes both anew. Edits to the package are left to `is_current`. */
    add_bytes(&hash, launcher, strlen(launcher));
    add_file(&hash, launcher, true);
    add_file(&hash, script, true);
    add_environment(&hash);
    add_groups(&hash);
    add_file(&hash, "/", false);
    add_number(&hash, (uint64_t)getpriority(PRIO_PROCESS, 0));
    for (size_t i = 0; i < COUNT(LIMITS); i++) {
        struct rlimit limit;
        if (getrlimit(LIMITS[i], &limit) == 0)
            add_bytes(&hash, &limit, sizeof limit);
    }
#ifdef __linux__
    add_confinement(&hash);
#endif
    return hash;
}

static bool has_version(int folder, const char *path, const char *version)
{
    struct stat status;
    if (fstatat(folder, path, &status, 0) != 0)
        memset(&status, 0, sizeof status);
    uint64_t seconds = (uint64_t)status.st_ctim.tv_sec;
    uint64_t found[] = {status.st_ino, seconds * 1000000000 + (uint64_t)status.st_ctim.tv_nsec};
    return memcmp(found, version, VERSION_SIZE) == 0;
}

bool is_current(const char *listing, size_t size)
{
    const char *end = listing + size;
    if (size == 0 || end[-1] != '\0')
        return false;
    int folder = open(listing, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return false;
    const char *version = listing + strlen(listing) + 1;
    while (end - version > VERSION_SIZE && has_version(folder, version + VERSION_SIZE, version))
        version += VERSION_SIZE + strlen(version + VERSION_SIZE) + 1;
    close(folder);
    return version == end;
}
