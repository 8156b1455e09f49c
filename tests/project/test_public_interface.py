"""Public names, signatures and flags change only on purpose."""

import runpy

from support.example import ROOT


def test_it_is_as_recorded():
    tool = runpy.run_path(str(ROOT / "tools" / "public_interface.py"))
    promised = set(tool["RECORD"].read_text(encoding="utf-8").splitlines())
    present = set(tool["record"]().splitlines())
    advice = "if that is meant, and old code keeps working, run python tools/public_interface.py"
    assert not promised - present, f"these have gone or changed; {advice}"
    assert not present - promised, f"these are new, and would be promised for good; {advice}"
