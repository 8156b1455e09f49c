"""The one family of exceptions that shadir raises."""


class Error(Exception):
    """Something that shadir cannot do. The message names the cause."""

    def __reduce__(self) -> tuple[object, ...]:
        """Not through `__init__`, to which a subclass may give other parameters."""
        return _rebuild, (type(self), self.args), self.__getstate__()


def _rebuild(kind: type[Error], args: tuple[object, ...]) -> Error:
    return kind.__new__(kind, *args)


class InputError(Error):
    """The input is malformed, or past a stated limit."""


class UnsupportedError(Error):
    """The input may well be valid, but shadir cannot take it apart safely."""


class UsageError(Error):
    """An option, a pass list or an argument is wrong."""


class WriteError(Error):
    """The IR holds something that SPIR-V cannot say."""


class InternalError(Error):
    """A fault in shadir or in a pass, not in the input."""


def as_error(error: Exception, where: str = "") -> Error:
    """Any exception as one of ours. `where` is the part of shadir that raised it."""
    if isinstance(error, Error):
        return error
    if isinstance(error, MemoryError):
        return InternalError("out of memory")
    if isinstance(error, OSError):
        cause = error.strerror or str(error)
        return UsageError(f"{error.filename!r}: {cause}" if error.filename else cause)
    place = f" in {where}" if where else ""
    return InternalError(f"internal error{place}: {type(error).__name__}: {error}")


def without_traceback(error: Error, prefix: str = "") -> Error:
    """The error without its traceback, which keeps the whole IR alive."""
    return (InternalError if isinstance(error, InternalError) else Error)(f"{prefix}{error}")
