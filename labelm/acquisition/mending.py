"""What to mend on a bench, and with which knob. `check`, `calibrate` and `monitor --align` all ask here."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from scipy.special import j0

from labelm.config import BenchConfig
from labelm.optics import Parameters

NO_DEPTH = 0.3
"""Below this depth, a modulator moves less than 5 % of the light to other lines."""
_LITTLE_MIXING = 1.0  # a shallower second modulator leaves over half of each line's light where it is
_NEAR_DB = 1.0  # cold amplifiers and a day's weather stay well within this
_NEAR_RAD = 0.3  # and move θ by less than this

_FLAWS = {  # the size that is worth mending, its harm for each unit of size, the knob, and the words
    "weak_axis": (
        0.01,
        2.0,
        "polarisation",
        "{:.0%} of the light is on the modulators' weak axis. Turn the polarisation controller until m1 is "
        "largest in `labelm monitor --align`.",
    ),
    "unmodulated": (
        0.01,
        2.0,
        "polarisation",
        "{:.0%} of the light is not modulated at all. Turn the polarisation controller until m1 is largest "
        "in `labelm monitor --align`, and look for a path that bypasses the modulators.",
    ),
    "amplifier_saturation": (
        0.1,
        0.1,
        "optical amplifier",
        "An amplifier after the input filter is {:.0%} saturated: it makes up for part of what that filter "
        "takes away. Less light into it, or a mode of constant gain, would make the bench linear.",
    ),
    "broadband": (
        0.002,
        1.0,
        "band-pass",
        "{:.1%} of the light is broadband, as an amplifier's own light is. A band-pass would remove it.",
    ),
}


@dataclass(frozen=True)
class Mend:
    """One thing to mend. A run works without."""

    knob: str
    text: str
    harm: float
    """Roughly the share of the light that does not do its work. It only sets the order."""


def wanted_depths(bench: BenchConfig) -> Parameters:
    """Returns the bench file's model. If a calibration has written a feeble m2 there, it has the paper's."""
    if bench.model.calibrated and NO_DEPTH < bench.model.m2 < _LITTLE_MIXING:
        return bench.model.model_copy(update={"m2": Parameters().m2})
    return bench.model


def to_mend(seen: Mapping[str, float], bench: BenchConfig) -> list[Mend]:
    """Returns what to mend, worst first.

    `seen` has the model's parameters that were measured, by their keys. Nothing is said of the others.
    """
    mends = list(_of_the_depths(seen, bench))
    for name, (least, harm, knob, text) in _FLAWS.items():
        if seen.get(name, 0.0) >= least:
            mends.append(Mend(knob, text.format(seen[name]), harm * seen[name]))
    if "theta_rad" in seen and min(seen.get("m1", math.inf), seen.get("m2", math.inf)) > NO_DEPTH:
        size_rad = size_of(seen["theta_rad"])
        wanted_rad = size_of(bench.model.theta_rad)
        if abs(size_rad - wanted_rad) > _NEAR_RAD:
            text = (
                f"The size of θ is {size_rad:.2f} rad, and the model's {wanted_rad:.2f}. Turn the RF phase "
                "shifter, or keep it: a run works at any θ."
            )
            mends.append(Mend("phase shifter", text, abs(size_rad - wanted_rad) / 40))
    return sorted(mends, key=lambda mend: -mend.harm)


def mend_lines(mends: list[Mend]) -> list[str]:
    """Returns a line for each."""
    return [f"To mend ({number}), {mend.knob}: {mend.text}" for number, mend in enumerate(mends, 1)]


def size_of(theta_rad: float) -> float:
    """Returns an angle's distance from 0, which is at most π."""
    return abs(math.remainder(theta_rad, math.tau))


def _of_the_depths(seen: Mapping[str, float], bench: BenchConfig) -> Iterator[Mend]:
    wanted = wanted_depths(bench)
    for name, modulator in (("m1", "first modulator"), ("m2", "second modulator")):
        goal = getattr(wanted, name)
        if name not in seen or goal < NO_DEPTH:
            continue
        depth = seen[name]
        knob = f"RF of the {modulator}"
        text = f"{name} is {depth:.2f} in place of {goal:.2f}"
        if depth < NO_DEPTH:
            other = " If a Kerr fibre mixes in its place, set model.m2: 0." if name == "m2" else ""
            yield Mend(knob, f"{text}. Check that modulator's amplifier and cable.{other}", 1.0)
            continue
        more_db = 20 * math.log10(goal / depth)
        # A level other than the model's own may be meant, and the depths then follow it.
        level_db = 20 * math.log10(getattr(bench.expected.parameters, name) / getattr(bench.model, name))
        if min(abs(more_db), abs(more_db + level_db)) < _NEAR_DB:
            continue
        if name == "m2" and depth < _LITTLE_MIXING:
            text += f", so only {1 - j0(depth) ** 2:.0%} of the light is mixed"
        remedy = f"Give that modulator {abs(more_db):.1f} dB {'more' if more_db > 0 else 'less'} RF"
        if more_db > 0:
            remedy += ", if it can take that. rf.power_dbm drives both"
        if depth >= _LITTLE_MIXING:
            remedy += ". If this depth is meant, a calibration adopts it"
        if more_db > 0 and name == "m1" and "weak_axis" not in seen:  # light on that axis looks the same
            knob = "polarisation, then RF"
            remedy = f"First turn the polarisation until m1 is largest. If that is not enough: {remedy}"
        yield Mend(knob, f"{text}. {remedy}.", 1 - 10 ** (-abs(more_db) / 10))
