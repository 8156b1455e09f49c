"""A cycle of includes is an error, and does not run glslang out of memory."""

import pytest
from support import judges
from support.command import shadir
from support.studio import lay_out

from shadir.sources.include_cycles import break_cycles

MAIN = '#version 450\n#include "lib/a.h"\nvoid main() {}\n'


@pytest.mark.parametrize(
    ("text", "is_endless"),
    [
        ('#include "a.h"', True),
        ('#pragma once\r\n  # include "../lib/a.h"\r\n', True),
        ("#if A\n#endif // a.h\n#include <a.h>\n", True),
        ('#include "lib/a.h"', True),
        ('#include "missing/a.h"', False),
        ('// #if\n/* #if */\n#include "a.h"', True),
        ('#ifndef A\n#define A\n#if B\n#endif\n#include "a.h"\n#endif', False),
        ('/**/ # /**/ \\\n if 0\n#include "a.h"\n#endif', False),
        ('/*\n#include "a.h"\n*/', False),
        ('// \\\n#include "a.h"', False),
        ('#include "b.h"\n#include "b.h"', False),
    ],
)
def test_only_a_cycle_outside_every_if_is_endless(text, is_endless):
    files = {"a.vert": MAIN.encode(), "lib/a.h": text.encode(), "lib/b.h": b""}
    assert list(break_cycles(files)) == ["lib/a.h"] * is_endless


def test_a_name_that_may_be_another_file_is_left_alone():
    assert not break_cycles({"a.h": b"#include <a.h>", "system/a.h": b""})


@pytest.mark.parametrize("command", ["opt a.vert -o a.spv", "build shaders.toml"])
def test_the_directive_that_closes_the_cycle_is_named(command, tmp_path, monkeypatch):
    judges.require("glslang")
    monkeypatch.chdir(tmp_path)
    lay_out({"a.vert": MAIN, "shaders.toml": '[[shader]]\nsources = "a.vert"'})
    lay_out({"lib/a.h": '#pragma once\n#include "b.h"\n', "lib/b.h": '\n#include "a.h"\n'})
    done = shadir(*command.split())
    assert done.returncode == 2 and "lib/b.h:2: '#error' : it includes itself" in done.stderr
