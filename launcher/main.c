/* Finds the install that this program belongs to, and chooses where the call runs. */
#include "launcher.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#ifdef __APPLE__
#include <mach-o/dyld.h>
#endif

/* The installer writes this entry point beside us, and so tells us which Python to use. */
#define SCRIPT "shadir-worker"

/* The path of this program, with symbolic links resolved. */
static bool find_self(const char *called_as, char path[PATH_MAX])
{
#ifdef __APPLE__
    char given[PATH_MAX];
    uint32_t size = sizeof given;
    if (_NSGetExecutablePath(given, &size) == 0 && realpath(given, path))
        return true;
#else
    ssize_t length = readlink("/proc/self/exe", path, PATH_MAX - 1);
    if (length > 0) {
        path[length] = '\0';
        return true;
    }
#endif
    return strchr(called_as, '/') && realpath(called_as, path);
}

static bool find_script(const char *self, char path[PATH_MAX])
{
    int length = (int)(strrchr(self, '/') - self);
    return snprintf(path, PATH_MAX, "%.*s/" SCRIPT, length, self) < PATH_MAX &&
           access(path, F_OK) == 0;
}

static void try_worker(const char *self, const char *script, char **arguments)
{
    struct inheritance inheritance;
    if (needs_own_process(arguments) || !find_inheritance(&inheritance))
        return;
    int connection = connect_to_worker(script, worker_identity(self, script), inheritance.folder);
    if (connection >= 0)
        run_job(connection, arguments, &inheritance);
}

static int become_python(char *script, int count, char **arguments)
{
    char **words = calloc((size_t)count + 3, sizeof *words);
    if (words) {
        words[0] = script;
        words[1] = COMMAND;
        memcpy(words + 2, arguments, (size_t)count * sizeof *words);
        execvp(script, words);
    }
    fprintf(stderr, COMMAND ": error: cannot run %s: %s; install shadir again\n", script,
            strerror(errno));
    free(words);
    return 1;
}

int main(int argc, char **argv)
{
    char self[PATH_MAX], script[PATH_MAX];
    if (argc < 1)
        return 1;
    /* A copy that was taken out of its install looks along PATH. */
    if (!find_self(argv[0], self) || !find_script(self, script))
        return become_python(SCRIPT, argc - 1, argv + 1);
    try_worker(self, script, argv + 1);
    return become_python(script, argc - 1, argv + 1);
}
