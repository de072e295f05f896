"""A calibration's figures, in words."""

from collections.abc import Collection, Iterator
from typing import Any

import numpy as np

from labelm.acquisition.drift import MODEL_ERROR
from labelm.arrays import Floats, Ints
from labelm.config import FILTERS, BenchConfig
from labelm.experiment.design import CLOSE_MISFIT, ROUGH_MISFIT
from labelm.optics import PARAMETERS, Model
from labelm.results import Calibrated
from labelm.session.layout import Settling

USES = {
    "drift correction": MODEL_ERROR,
    "trained masks for classes": ROUGH_MISFIT,
    "trained masks for numbers": CLOSE_MISFIT,
}
"""What a model can serve, and the largest misfit at which it does."""

_UNEVEN_DB = 0.3  # r.m.s. of the lines' losses: three times a filter's usual ripple

_EFFECTS = {
    "unmodulated": "{value:.1%} of the light is not modulated at all. The model allows for that.",
    "im_swing_rad": "An intensity modulator shapes the comb. The model allows for that.",
    "attenuation_error": "Asked for 10 dB, {role} gives {ten_db:.2f} dB.",
    "rad_per_db": "With each dB of attenuation, {role} turns the phase by {value:+z.4f} rad.",
    "block_db": "A block of {role} attenuates by {value:.0f} dB.",
}


def good_for(misfit: float) -> list[str]:
    """Returns what a model with this misfit can serve."""
    return [use for use, most in USES.items() if misfit <= most]


def by_line(lines: Ints, shares: Floats) -> dict[str, float]:
    """Returns these shares of the full comb by the number of their line, for JSON."""
    return {str(line): float(f"{share:.4g}") for line, share in zip(lines, shares, strict=True)}


def parameter_findings(
    model: dict[str, Any], error: dict[str, float], seen: Collection[str]
) -> Iterator[str]:
    """Yields a line for each fitted parameter of `model`, and then for each effect that was seen."""
    effects = []
    for name, parameter in PARAMETERS.items():
        if name not in error or (parameter.traits.only_if_seen and name not in seen):
            continue
        role, _, key = name.rpartition(".")
        value = model[role][key] if role else model[key]
        yield f"{name}: {value:.{parameter.digits}f} ± {error[name]:.{parameter.digits}f}"
        if key in _EFFECTS:
            effects.append(_EFFECTS[key].format(value=value, role=role, ten_db=10 * (1 + value)))
    yield from effects


def model_findings(found: Calibrated) -> Iterator[str]:
    """Yields a line for each figure of a calibration's summary, and one for each effect that was seen."""
    model = found.model
    error = found.uncertainty
    yield f"laser: {found.laser_thz:.5f} THz ± {error['laser_ghz']:.2g} GHz, on the input filter's scale"
    if "readout_filter" in model:
        offset_ghz = model["readout_filter"]["offset_ghz"]
        yield f"offset of the readout filter's scale: {offset_ghz:+z.2f} ± {error['offset_ghz']:.2f} GHz"
    yield from parameter_findings(model, error, found.effects)
    if "gains" in model:
        yield f"photodiodes: dark levels {model['dark']}, gains {model['gains']}"
    noise = f"noise: {model['noise_relative']:.2%}, over a floor of {model['noise_floor']:g} of the light"
    readings = found.readings_a_settle
    yield noise if readings == 1 else f"{noise}, so each settle took {readings} readings"
    if not found.good_for:
        shares = ", ".join(f"{line}: {share:.2%}" for line, share in found.line_power.items())
        yield f"each line's power, as read through the input filter: {shares}"
        return
    losses_db = [port for role in FILTERS for port in model.get(role, {}).get("line_loss_db", ())]
    loss_db = float(np.sqrt(np.mean(np.square(losses_db))))
    if loss_db > _UNEVEN_DB:
        yield f"The lines' losses differ by {loss_db:.2f} dB r.m.s. A connector that reflects can do that."


def analyser_finding(config: BenchConfig, fitted: Model) -> str:
    """Returns how evenly the analyser sees the lines, and what its sweeps have left unmeasured."""
    uneven_db = float(np.std(np.asarray(fitted.parameters.readout_filter.line_loss_db)))
    text = f"The analyser read the comb. Its response differs from line to line by {uneven_db:.2f} dB r.m.s."
    if config.has_photodiodes:
        return f"{text} A run in light measures the readout filter's losses and attenuation for itself."
    if config.has_readout_filter:
        return f"{text} The readout filter only passes the light on, and was not measured."
    return text


def misfit_finding(misfit: float) -> str:
    """Returns how well the model fits, and what that is good enough for."""
    text = f"Beyond their noise, the model misses the readings by {misfit:.2%}."
    uses = good_for(misfit)
    if uses:
        text += f" That is good enough for: {', '.join(uses)}."
    else:
        text += " So the fit has FAILED, and the depths, θ and all other parameters of the model are unknown."
    if len(uses) < len(USES):
        text += (
            f" It is too much for: {', '.join(use for use in USES if use not in uses)}. Runs work all the "
            "same, and measure what the model cannot give. For a closer fit, check rf.frequency_ghz, the "
            "polarisation, and that the laser and the RF are steady and warm."
        )
    return text


def settle_finding(role: str, stated_ms: float, settling: Settling) -> str:
    """Returns what a filter's slowest change was found to need, and what the new bench file waits."""
    needed_ms = 1000 * settling.needed_s
    proposed_ms = 1000 * settling.proposed_s
    found = f"{role} settles within {needed_ms:.0f} ms of an upload, with settle_ms at {stated_ms:g}."
    if needed_ms > stated_ms + 1e-6:
        return f"{found} That is TOO SHORT: the new bench file waits {proposed_ms:.0f} ms."
    if proposed_ms >= stated_ms:
        return f"{found} That is kept."
    return f"{found} With a margin, the new bench file waits {proposed_ms:.0f} ms."
