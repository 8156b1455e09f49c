/* The launcher: the program that is installed as shadir-opt and as shadir-glslc.
 *
 * It hands its call to a resident worker, which it starts on first use. Whenever that cannot be
 * done exactly, it becomes the Python command instead. The other side, and the protocol, are in
 * src/shadir/cli/worker. The build defines COMMAND as the command's name.
 */
#ifndef SHADIR_LAUNCHER_H
#define SHADIR_LAUNCHER_H

#define _GNU_SOURCE
#define _DARWIN_C_SOURCE

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define COUNT(array) (sizeof(array) / sizeof(*(array)))

/* The worker keeps its own descriptors from this number up, and the caller's below it. */
#define DESCRIPTOR_LIMIT 240
/* The most that the launcher or a runner opens for itself. */
#define OWN_DESCRIPTORS 12

extern char **environ;

/* What a job inherits, besides its arguments and environment. */
struct inheritance {
    int descriptors[DESCRIPTOR_LIMIT]; /* In ascending order. */
    int count;
    int folder; /* The working directory, opened. */
    int lifeline; /* Reads from a pipe that only the launcher holds open, and never writes. */
};

/* identity.c */
bool needs_own_process(char **arguments);
uint64_t worker_identity(const char *launcher, const char *script);
/* Whether the files that a worker lists are still as it loaded them. */
bool is_current(const char *listing, size_t size);

/* connect.c: a connection to the worker of this identity, or -1. */
int connect_to_worker(const char *script, uint64_t identity, int working_folder);

/* job.c */
bool find_inheritance(struct inheritance *inheritance);
/* Ends the process as the job ended. Returns only if the job can still be run from its start. */
void run_job(int connection, char **arguments, const struct inheritance *inheritance);

#endif
