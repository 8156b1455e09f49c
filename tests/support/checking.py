"""Ways to ask the checker for less than it normally compares."""

from unittest import mock

from shadir.verify.check import differential, search


def results_only():
    """For two shaders that give the same results, but need not touch the same bytes."""
    return mock.patch.object(differential, "hazards", lambda *runs: {})


def random_inputs_only():
    """For the tests of a pass, whose shaders are written to be reached by random inputs."""
    return mock.patch.object(search.InputSearch, "_planned_runs", lambda self: False)
