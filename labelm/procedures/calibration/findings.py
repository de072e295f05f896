"""A calibration's figures, in words."""

from collections.abc import Iterator
from typing import Any

from labelm.optics import PARAMETERS
from labelm.session.layout import Settling


def model_findings(facts: dict[str, Any]) -> Iterator[str]:
    """Yields a line for each figure of a calibration's summary, with its standard error."""
    model = facts["model"]
    error = facts["uncertainty"]
    yield f"laser: {facts['laser_thz']:.5f} THz ± {error['laser_ghz']:.2g} GHz, on the input filter's scale"
    offset_ghz = model["readout_filter"]["offset_ghz"]
    yield f"offset of the readout filter's scale: {offset_ghz:+.2f} ± {error['offset_ghz']:.2f} GHz"
    for name, parameter in PARAMETERS.items():
        if name in error:
            role, _, key = name.rpartition(".")
            value = model[role][key] if role else model[key]
            yield f"{name}: {value:.{parameter.digits}f} ± {error[name]:.{parameter.digits}f}"
    yield f"photodiodes: dark levels {model['dark']}, gains {model['gains']}"
    yield f"noise: {model['noise_relative']:.2%}, over a floor of {model['noise_floor']:g} of the light"
    yield f"the fit misses the readings by {facts['misfit']:.2%}"


def settle_finding(role: str, stated_ms: float, settling: Settling) -> str:
    """Returns what a filter's settle time was found to be, and what to do about it."""
    needed_ms = 1000 * settling.needed_s
    proposed_ms = 1000 * settling.proposed_s
    found = f"{role} settles in {needed_ms:.0f} ms, with settle_ms at {stated_ms:g}."
    if needed_ms > stated_ms + 1e-6:
        return f"{found} That is TOO SHORT: the new bench file waits {proposed_ms:.0f} ms."
    if proposed_ms >= stated_ms:
        return f"{found} Keep it."
    errors = settling.error[settling.wait_s == settling.proposed_s]
    return (
        f"{found} Proposed, not applied: settle_ms: {proposed_ms:.0f}. "
        f"At that wait, {len(errors)} trials were within {errors.max():.2%} of the settled reading."
    )
