"""The one family of exceptions that shadir raises."""


class Error(Exception):
    """Something that shadir cannot do. The message names the cause."""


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
