"""Ways to ask the checker for less than it normally compares."""

from unittest import mock

from shadir.verify.check import differential


def results_only():
    """For two shaders that give the same results, but need not touch the same bytes."""
    return mock.patch.object(differential, "hazards", lambda *runs: {})
