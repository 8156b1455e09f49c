"""Compiling and calling the C form of a preshader."""

import subprocess

from support.judges import require

C_FLAGS = ["-Wall", "-Wextra", "-Wpedantic", "-Wconversion", "-Werror"]
# It takes the size of a block, then the set, binding and size of each buffer that standard input
# holds. Each buffer is odd-aligned and ends its allocation, where a sanitizer sees an overrun.
_HOST = """
#include <stdio.h>
#include <stdlib.h>
int main(int count, char **words)
{
    static char block[16384];
    static shadir_buffer buffers[8];
    size_t used = 0;
    for (int at = 2; at + 2 < count; at += 3, used++) {
        size_t size = (size_t)atoi(words[at + 2]);
        char *data = (char *)malloc(size + 1) + 1;
        if (fread(data, 1, size, stdin) != size)
            return 2;
        shadir_buffer buffer = {atoi(words[at]), atoi(words[at + 1]), data, size};
        buffers[used] = buffer;
    }
    if (!FILL(block, buffers, used))
        return 3;
    return fwrite(block, (size_t)atoi(words[1]), 1, stdout) != 1;
}
"""


class CProgram:
    """`fill` is an expression for a function of the header."""

    def __init__(self, folder, header, fill="preshader", flags=()):
        require("cc")
        self._path = folder / "host"
        command = ["cc", "-xc", "-std=c99", *C_FLAGS, *flags, f"-DFILL={fill}", "-", "-lm"]
        subprocess.run([*command, "-o", self._path], input=header + _HOST, text=True, check=True)

    def __call__(self, size, buffers):
        """`buffers` has bytes by set and binding. None stands for a refusal."""
        words = [size, *(n for key, data in buffers.items() for n in (*key, len(data)))]
        done = subprocess.run(
            [self._path, *map(str, words)],
            input=b"".join(buffers.values()),
            capture_output=True,
            env={"ASAN_OPTIONS": "detect_leaks=0"},
        )
        assert done.returncode in (0, 3), done.stderr.decode()
        return None if done.returncode else done.stdout
