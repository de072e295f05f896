"""What a driver raises. Whatever its transport throws, a driver reports as one of these."""

import traceback


class InstrumentError(Exception):
    """An exchange failed. The link may be out of step: `close()` and `connect()` before the next one."""


class OtherUnitError(InstrumentError):
    """The port or address now leads to another unit, which was only asked who it is."""

    def __init__(self, found: object, expected: object) -> None:
        super().__init__(f"its address now answers as {found}, and was {expected}.")
        self.found = found
        self.expected = expected


class ProfileRefusedError(InstrumentError):
    """A WaveShaper does not take this profile. `code` is the vendor's result code."""

    def __init__(self, code: int, reason: str) -> None:
        super().__init__(f"profile refused ({code}): {reason}")
        self.code = code


class OverrangeError(InstrumentError):
    """A reading is beyond the range, or not a number."""


class UnsafeSettingError(InstrumentError):
    """A setting could harm the bench, and was not sent or was taken back. Trying again will not help."""


def failure_text(error: BaseException) -> str:
    """Returns what went wrong in a call. Another library's error is named, as its text may say little."""
    if isinstance(error, InstrumentError):
        return str(error)
    if str(error) or error.__traceback__ is None:
        return f"{type(error).__name__}: {error}".removesuffix(": ")
    place = traceback.extract_tb(error.__traceback__)[-1]  # such as a bare assert, whose line says it all
    return f"{type(error).__name__} in {place.name}, at `{place.line}`"
