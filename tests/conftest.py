"""Settings that all tests share."""

import pytest
from hypothesis import settings

pytest.register_assert_rewrite("support")

# The same examples on every run, and no verdict that depends on the machine's load.
settings.register_profile("shadir", derandomize=True, deadline=None, database=None)
settings.load_profile("shadir")
