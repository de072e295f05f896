"""Checks on a constructor's options. Each complaint starts with the option's name."""

import re
from collections.abc import Collection, Sequence
from numbers import Integral, Real

# Vendor VISA libraries also take an alias, such as COM3, in place of a full resource name.
_RESOURCE = re.compile(r"[A-Za-z][\w-]*|(TCPIP|ASRL|USB|GPIB|VICP|PXI|VXI|visa:)\S*::[ -~]+", re.IGNORECASE)


def within(name: str, value: float, low: float, high: float) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not low <= value <= high:
        raise ValueError(f"{name} is {value!r}. Give a number from {low:g} to {high:g}.")
    return float(value)


def one_of(name: str, value: object, choices: Collection[object]) -> None:
    if isinstance(value, bool) or value not in choices:
        raise ValueError(f"{name} is {value!r}. Give one of {', '.join(map(str, choices))}.")


def timeout(timeout_s: float) -> float:
    return within("timeout_s", timeout_s, 0.001, 3600)


def distinct(name: str, values: Sequence[object]) -> None:
    if isinstance(values, str) or not len(values) or len({str(v).lower() for v in values}) < len(values):
        raise ValueError(f"{name} is {values!r}. Give a list with a different entry for each photodiode.")


def channel_numbers(channels: Sequence[int], allowed: Collection[int], meaning: str) -> list[int]:
    distinct("channels", channels)
    if not all(isinstance(c, Integral) and not isinstance(c, bool) and c in allowed for c in channels):
        raise ValueError(f"channels is {list(channels)}. Give {meaning}.")
    return [int(channel) for channel in channels]


def visa_resource(name: str, resource: str) -> str:
    if not _RESOURCE.fullmatch(resource):
        raise ValueError(
            f"{name} is {resource!r}. Give a VISA resource, such as TCPIP::<host>::5025::SOCKET "
            "or ASRL3::INSTR."
        )
    if re.fullmatch(r"TCPIP\d*::[^:]+::\d+", resource, re.IGNORECASE):
        raise ValueError(f"{name} is {resource!r}. After a port number, add ::SOCKET.")
    return resource
