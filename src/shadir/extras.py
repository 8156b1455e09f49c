"""Optional dependencies, which are installed as extras such as `shadir[vulkan]`."""

from collections.abc import Iterator
from contextlib import contextmanager

from shadir.errors import UsageError


@contextmanager
def needing(extra: str, feature: str) -> Iterator[None]:
    """Goes round the late import of what an extra installs."""
    try:
        yield
    except ImportError as error:
        raise UsageError(f"{feature} needs the extra shadir[{extra}]: {error}") from error
