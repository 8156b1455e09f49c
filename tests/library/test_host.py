"""A call leaves its process as it found it."""

import gc
import os
import signal
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest
from support.command import shadir as command
from support.example import MODULE
from support.extremes import text
from support.running import glsl, program

import shadir
from shadir.ir.limits import MAX_NESTING
from shadir.passes import PASSES, Pipeline, module_pass

HOST_LIMIT = 700
HALVE = "layout(binding = 0) buffer B { float v; }; void main() { v /= 2; }"


def settings():
    return {
        "recursion limit": sys.getrecursionlimit(),
        "collector": (gc.isenabled(), gc.get_threshold(), gc.get_freeze_count()),
        "signals": {each: signal.getsignal(each) for each in signal.valid_signals()},
        "stack size": threading.stack_size(),
        "hooks": (sys.getprofile(), sys.gettrace(), sys.excepthook),
        "numpy": np.geterr(),
        "warnings": list(warnings.filters),
        "environment": dict(os.environ),
        "path": list(sys.path),
        "folder": os.getcwd(),  # noqa: PTH109
    }


@pytest.fixture(autouse=True)
def host():
    """One with settings of its own."""
    # An earlier test's pool may have frozen objects, whose count falls whenever one dies.
    gc.unfreeze()
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(HOST_LIMIT)
    with np.errstate(all="raise"):
        yield
    sys.setrecursionlimit(limit)
    gc.enable()


def optimize_calling(action):
    @module_pass
    def call(shader):
        action()
        return False

    return shadir.optimize(MODULE, passes="call", plugins=[call])


def refused():
    with pytest.raises(shadir.InputError):
        shadir.optimize(MODULE[:101])


def interrupted():
    with pytest.raises(KeyboardInterrupt):
        optimize_calling(lambda: signal.raise_signal(signal.SIGINT))


CALLS = {
    "optimize": lambda: shadir.optimize(MODULE),
    "print": lambda: str(shadir.load(MODULE)),
    "reflect": lambda: shadir.load(MODULE).reflect().to_dict(),
    "link": lambda: shadir.link([glsl("void main() {}", stage) for stage in ("vert", "frag")]),
    "interpret": lambda: program(HALVE).dispatch(1, {0: {"v": 1e-45}}),
    "native": lambda: program(HALVE, engine="native").dispatch(1, {0: {"v": 1e-45}}),
    "nested": lambda: optimize_calling(lambda: shadir.optimize(MODULE)),
    "refused": refused,
    "interrupted": interrupted,
}


@pytest.mark.parametrize("collecting", [True, False])
@pytest.mark.parametrize("call", CALLS)
def test_settings_are_as_they_were(call, collecting):
    (gc.enable if collecting else gc.disable)()
    before = settings()
    CALLS[call]()
    assert settings() == before


@contextmanager
def call_on_another_thread():
    """It has begun on entry, and ends on exit."""
    begun, may_end = threading.Event(), threading.Event()
    with ThreadPoolExecutor(1) as pool:
        call = pool.submit(optimize_calling, lambda: (begun.set(), may_end.wait()))
        try:
            assert begun.wait(60)
            yield
        finally:
            may_end.set()
        call.result()


def test_the_last_of_two_overlapping_calls_restores_the_limit():
    before, first = settings(), call_on_another_thread()
    first.__enter__()
    with call_on_another_thread():
        first.__exit__(None, None, None)
        assert sys.getrecursionlimit() > MAX_NESTING
    assert settings() == before


def test_a_limit_that_the_host_sets_during_a_call_stays():
    with call_on_another_thread():
        sys.setrecursionlimit(1234)
    assert sys.getrecursionlimit() == 1234


@pytest.mark.filterwarnings("ignore:.*use of fork")
def test_a_child_forked_during_a_call_has_the_settings_of_the_host():
    with call_on_another_thread():
        if (child := os.fork()) == 0:
            os._exit(int((sys.getrecursionlimit(), gc.isenabled()) != (HOST_LIMIT, True)))
    assert os.waitpid(child, 0)[1] == 0


def test_the_deepest_shader_needs_no_room_from_the_host(tmp_path):
    path = tmp_path / "deep.sir"
    path.write_text(text("store %out, %n\n" + "if %c {\n" * MAX_NESTING + "}\n" * MAX_NESTING))
    flags = ["--input", "in=0", "--size", "1x1", "-o", tmp_path / "out.npy"]
    assert command("run", path, *flags).returncode == 0
    assert command("run", path, *flags, "--pixel", "0,0", "--watch", "out").returncode == 0
    module = shadir.load(path)
    assert len(shadir.run.prepare(module).invoke({"in": 0}).discarded) == 1
    assert str(shadir.load(module.to_sirb())) == str(module)
    assert Pipeline([PASSES["dce"]]).run(shadir.load(module.to_spirv()).ir)
    assert sys.getrecursionlimit() == HOST_LIMIT
