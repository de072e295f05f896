"""Measuring a bench's noise from the steps that open a sitting, and choosing how many readings to average."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import stdtrit

from labelm.arrays import Floats
from labelm.config import BenchConfig
from labelm.optics import TYPICAL_NODE
from labelm.optics.noise import FALSE_ALARMS, Noise
from labelm.wording import counted

_GOOD_ENOUGH = 0.003  # the error of a node that robust weights allow for anyway
_USUAL_SETTLE_S = 0.5  # the paper's, and the default
_OPENING_READINGS = (3, 8)  # from some 25 steps, three give the noise to a tenth; eight steady the checks
_UNLUCKY = 3.0  # a spread of three values is rarely under a third of the true one
_DIM_SHARE = 0.02  # below this share of the open reading, a reading shows the floor


def opening_readings(config: BenchConfig, integration_s: float) -> int:
    """Returns how many readings each opening step takes, so that their spread shows the noise."""
    fewest, most = _OPENING_READINGS
    asked = 1 if config.averaging == "auto" else config.averaging
    return max(min(_readings_in(_settle_s(config), integration_s), most), fewest, asked)


def without_a_spike(readings: list[Floats]) -> list[Floats]:
    """Returns one step's readings, less one that lies far from all the others. It is Grubbs's test."""
    count = len(readings)
    if count < _OPENING_READINGS[0]:
        return readings
    values = np.array(readings)
    limit = -stdtrit(count - 2, FALSE_ALARMS / 2 / values.size) * math.sqrt(count / (count - 1))
    for channel in values.T:
        furthest = int(np.abs(channel - channel.mean()).argmax())
        others = np.delete(channel, furthest)
        if abs(channel[furthest] - others.mean()) > limit * others.std(ddof=1):
            return readings[:furthest] + readings[furthest + 1 :]
    return readings


def measured_noise(shares: Floats, spreads: Floats, readings: int, repeats: Sequence[Floats]) -> Noise:
    """Returns the noise that some steps show.

    `shares` and `spreads` hold each step's mean and standard deviation over its `readings`, as shares of the
    open reading. Each of `repeats` holds the shares of one setting, uploaded several times.
    """
    was_read = np.isfinite(spreads)
    shares = np.abs(shares[was_read])
    variances = spreads[was_read] ** 2
    is_dim = shares <= max(_DIM_SHARE, shares.min())
    floor = float(np.sqrt(variances[is_dim].mean()))
    relative = _relative_part(shares[~is_dim], variances[~is_dim] - floor**2)
    # A converter that gives the same number every time has steps that are larger than its noise.
    gaps = np.diff(np.unique(shares))
    resolution = float(gaps.min()) if floor == 0 and len(gaps) else 0.0
    within_a_step = Noise(relative, floor, resolution=resolution, readings=readings)

    # A fault during one setting's repeats must not pass for noise, and blunt every later test.
    by_setting = [_upload_scatter(within_a_step, [each]) for each in repeats]
    most = _UNLUCKY * math.hypot(min(by_setting), float(within_a_step.sigma(1.0)))
    return replace(within_a_step, upload=min(_upload_scatter(within_a_step, repeats), most), readings=1)


def with_averaging(noise: Noise, config: BenchConfig, integration_s: float) -> Noise:
    """Returns the noise with the readings that each step is to take.

    `auto` averages until a node's noise is good enough, or below what averaging cannot remove. It spends no
    longer on that than a settle takes, or than the usual settle if the filters are quicker. So a calibration
    that shortens the wait does not make the results noisier.
    """
    if config.averaging != "auto":
        return replace(noise, readings=config.averaging)
    needed = math.ceil((node_noise(noise) / max(_GOOD_ENOUGH, noise.upload / 2)) ** 2)
    affordable = _readings_in(max(_settle_s(config), _USUAL_SETTLE_S), integration_s)
    return replace(noise, readings=max(min(needed, affordable), 1))


def node_noise(noise: Noise) -> float:
    """Returns the noise of one reading of a typical node, as a share of that node."""
    return math.hypot(noise.relative, noise.floor / TYPICAL_NODE)


def stated_noise(config: BenchConfig) -> Noise:
    """Returns the noise that the bench file states, for a plan."""
    model = config.model.effective()
    return Noise(model.noise_relative, model.noise_floor)


def noise_text(noise: Noise) -> str:
    """Returns what limits the bench, and what would help."""
    from_the_floor = noise.floor / TYPICAL_NODE / math.sqrt(noise.readings)
    limits = {
        "the readings' own noise: integrate for longer, by an option of the meter, or steady the laser": (
            noise.relative / math.sqrt(noise.readings)
        ),
        "the noise in the dark: more light, a lower range or a longer integration would help": from_the_floor,
        "the converter's steps: more light or a lower range would help": (
            noise.resolution / math.sqrt(12) / TYPICAL_NODE
        ),
        "the scatter from upload to upload, which no averaging removes: try a longer settle_ms": noise.upload,
    }
    total = float(noise.sigma(TYPICAL_NODE)) / TYPICAL_NODE
    readings = counted(noise.readings, "reading")
    text = (
        f"a reading scatters by {noise.relative:.2%}, an upload by {noise.upload:.2%}, and the dark by "
        f"{noise.floor:.1e} of the full comb. With {readings} a settle, a node has {total:.2%}"
    )
    if total <= _GOOD_ENOUGH:
        return f"{text}, which is quiet enough"
    return f"{text}. The limit is {max(limits, key=limits.__getitem__)}"


def _settle_s(config: BenchConfig) -> float:
    return max(each.settle_ms for each in config.filters.values()) / 1000


def _readings_in(seconds: float, integration_s: float) -> int:
    # No meter answers within a millisecond, whatever it says of its integration.
    return int(seconds / max(integration_s, 1e-3) + 1e-9)


def _upload_scatter(within_a_step: Noise, repeats: Sequence[Floats]) -> float:
    levels = np.concatenate([each.mean(axis=0) for each in repeats])
    scatter = np.concatenate([each.var(axis=0, ddof=1) for each in repeats])
    return _relative_part(levels, scatter - within_a_step.sigma(levels) ** 2)


def _relative_part(shares: Floats, variances: Floats) -> float:
    """Returns the r for which the variances are nearest to (r · shares)². Bright readings tell the most."""
    total = float(np.square(shares).sum())
    return math.sqrt(max(float(variances.sum()), 0.0) / total) if total else 0.0
