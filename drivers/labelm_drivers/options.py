"""Checks on a constructor's options. Each complaint starts with the option's name."""

import re
from collections.abc import Collection, Sequence
from numbers import Integral, Real

# Vendor VISA libraries also take an alias, such as COM3, in place of a full resource name.
_RESOURCE = re.compile(r"[A-Za-z][\w-]*|(TCPIP|ASRL|USB|GPIB|VICP|PXI|VXI|visa:)\S*::[ -~]+", re.IGNORECASE)


def within(name: str, value: float, low: float, high: float) -> float:
    """Returns the value as a float, if it is a number from `low` to `high`."""
    if isinstance(value, bool) or not isinstance(value, Real) or not low <= value <= high:
        raise ValueError(f"{name} is {value!r}. Give a number from {low:g} to {high:g}.")
    return float(value)


def one_of(name: str, value: object, choices: Collection[object]) -> None:
    """Refuses a value that is none of the choices."""
    if isinstance(value, bool) or value not in choices:
        raise ValueError(f"{name} is {value!r}. Give one of {', '.join(map(str, choices))}.")


def timeout(timeout_s: float) -> float:
    """Returns the option `timeout_s`, if it is from a millisecond to an hour."""
    return within("timeout_s", timeout_s, 0.001, 3600)


def distinct(name: str, values: Sequence[object]) -> None:
    """Refuses anything but a list of entries that differ by more than their case."""
    if isinstance(values, str) or not len(values) or _has_repeats(values):
        raise ValueError(f"{name} is {values!r}. Give a list with a different entry for each photodiode.")


def _has_repeats(values: Sequence[object]) -> bool:
    return len({str(value).lower() for value in values}) < len(values)


def channel_numbers(channels: Sequence[int], allowed: Collection[int], meaning: str) -> list[int]:
    """Returns the channels, if they are distinct and allowed. `meaning` tells the user what to give."""
    distinct("channels", channels)
    for channel in channels:
        if not isinstance(channel, Integral) or isinstance(channel, bool) or channel not in allowed:
            raise ValueError(f"channels is {list(channels)}. Give {meaning}.")
    return [int(channel) for channel in channels]


def visa_resource(name: str, resource: str) -> str:
    """Returns the resource, if it has the form of a VISA name or alias."""
    if not _RESOURCE.fullmatch(resource):
        raise ValueError(
            f"{name} is {resource!r}. Give a VISA resource, such as TCPIP::<host>::5025::SOCKET "
            "or ASRL3::INSTR."
        )
    if re.fullmatch(r"TCPIP\d*::[^:]+::\d+", resource, re.IGNORECASE):
        raise ValueError(f"{name} is {resource!r}. After a port number, add ::SOCKET.")
    return resource
