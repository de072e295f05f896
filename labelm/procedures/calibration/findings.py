"""A calibration's figures, in words."""

from collections.abc import Iterator
from typing import Any

from labelm.config import FILTERS
from labelm.optics.fitting import MODULATORS
from labelm.session.layout import Settling


def model_findings(facts: dict[str, Any]) -> Iterator[str]:
    model, error = facts["model"], facts["uncertainty"]
    yield f"laser: {facts['laser_thz']:.5f} THz ± {error['laser_ghz']:.2g} GHz, on the input filter's scale"
    offset_ghz = model["readout_filter"]["offset_ghz"]
    yield f"offset of the readout filter's scale: {offset_ghz:+.2f} ± {error['offset_ghz']:.2f} GHz"
    for name in (*MODULATORS, "compression1", "compression2", "dispersion_rad"):
        yield f"{name}: {model[name]:.4f} ± {error[name]:.4f}"
    for role in FILTERS:
        width = f"{model[role]['width_ghz']:.2f} ± {error[f'{role}.width_ghz']:.2f} GHz"
        slope = f"{model[role]['attenuation_error']:+.2%} ± {error[f'{role}.attenuation_error']:.2%}"
        yield f"{role}: width {width}, attenuation error {slope}"
    yield f"photodiodes: dark levels {model['dark']}, gains {model['gains']}"
    yield f"noise: {model['noise_relative']:.2%}, over a floor of {model['noise_floor']:g} of the light"
    yield f"the fit misses the readings by {facts['misfit']:.2%}"


def settle_finding(role: str, stated_ms: float, settling: Settling) -> str:
    needed_ms, proposed_ms = 1000 * settling.needed_s, 1000 * settling.proposed_s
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
