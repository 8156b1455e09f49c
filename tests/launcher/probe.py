"""Stands in for a command behind the launcher. Each word is a statement that it runs."""

import os
import sys

from shadir.cli.process import run_process


def where():
    """Say which process this is, and whether a worker's. As a message, it can be repeated."""
    print(os.getpid(), "--serve" in sys.orig_argv, file=sys.stderr, flush=True)


def wait_for(pipe):
    """Unseen by the runner, so that the call can still be repeated."""
    os.read(pipe, 1)


def main(words):
    names = dict(globals(), status=0, words=words)
    for word in words:
        exec(word, names)
    sys.stdout.flush()
    return names["status"]


def start():
    run_process(main)
