"""The two axes of a sweep or a scan: a setting, and a score."""

import re
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from labelm.arrays import Floats
from labelm.config import full_key
from labelm.reports.style import evenly, literal
from labelm.studies.scan_file import are_numbers
from labelm.wording import METRIC_NAMES, value_text

_FAR_OFF = 0.1  # of an accuracy or an NRMSE; about the height of a usual panel
_MOST_NAMED_TICKS = 12
_MOST_LEVEL_LETTERS = 30  # more than these, side by side, would overlap
_MOST_EXACT_TICKS = 8
_SCORE_UNITS = {"accuracy": " (%)", "nrmse": " (target's s.d. = 1)"}
_UNITS = {"db": "dB", "dbm": "dBm", "ghz": "GHz", "thz": "THz", "rad": "rad", "ms": "ms", "s": "s", "k": "K"}
_NAMES = {
    # For a key whose last part says too little: its words, and what stands for them beside a value.
    "encoding.repeat": ("lines per feature, d", "d"),
    "encoding.method": ("encoding", "encoding"),
    "task.snr_db": ("signal-to-noise ratio", "SNR"),
    "training.ridge": ("ridge parameter, λ", "λ"),
    "training.train_fraction": ("share of rows trained on", "training share"),
    "training.acquire": ("training rows measured", "measured"),
    "bench.rf.power_dbm": ("RF level", "RF level"),
    "bench.rf.frequency_ghz": ("RF frequency", "RF frequency"),
    "bench.model.m1": ("modulation depth m₁ (rad)", "m₁"),
    "bench.model.m2": ("modulation depth m₂ (rad)", "m₂"),
    "bench.model.epsilon": ("second harmonic's strength, ε", "ε"),
    "bench.model.phi_rad": ("second harmonic's phase, Φ", "Φ"),
    "bench.model.theta_rad": ("phase between the modulators, θ", "θ"),
    "bench.model.at_power_dbm": ("RF level of the model", "model's level"),
    "bench.model.noise_relative": ("relative noise of a reading", "noise"),
}


def lay_out(plot: Axes, side: str, key: str, values: list[Any]) -> tuple[Floats, bool]:
    """Labels and scales one side. Returns the values' places, and whether a line may join them.

    Among numbers, null means no limit, as for an SNR with no noise. It lies one step beyond the largest.
    """
    axis = plot.xaxis if side == "x" else plot.yaxis
    axis.set_label_text(axis_label(key))
    names = np.array([re.sub("^-", "−", _value_text(key, value)) for value in values])
    numbers = [value for value in values if value is not None]
    if not numbers or not are_numbers(numbers):
        named = evenly(len(values), _MOST_NAMED_TICKS)
        axis.set_ticks(named, names[named])
        if side == "x" and sum(map(len, names[named])) > _MOST_LEVEL_LETTERS:
            axis.set_tick_params(rotation=30)
        return np.arange(len(values), dtype=np.float64), False
    low = min(numbers)
    high = max(numbers)
    steps = np.diff(np.sort(numbers))
    is_logarithmic = low > 0 and high >= 100 * low and steps.max() > 2 * steps.min()
    share = 1 / np.clip(len(steps), 1, _MOST_EXACT_TICKS - 2)
    beyond = high * (high / low) ** share if is_logarithmic else high + (share * (high - low) or 1)
    places = np.array([beyond if value is None else value for value in values], dtype=np.float64)
    if is_logarithmic:
        plot.set(**{f"{side}scale": "log"})
    if not is_logarithmic and len(places) <= _MOST_EXACT_TICKS and (steps >= (high - low) / 10).all():
        axis.set_ticks(places, names)
    elif None in values:
        is_named = np.isin(places, (low, high, beyond))
        axis.set_ticks(places[is_named], names[is_named])
    elif not is_logarithmic and all(isinstance(value, int) for value in values):
        axis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    return places, True


def score_scale(metric: str) -> int:
    """Returns the factor by which a score is shown: an accuracy is in per cent."""
    return 100 if metric == "accuracy" else 1


def score_label(metric: str) -> str:
    """Returns the label of a score's axis, with its unit."""
    return METRIC_NAMES[metric] + _SCORE_UNITS.get(metric, "")


def is_far_off(baseline: str, scores: ArrayLike, intervals: ArrayLike) -> bool:
    """Returns whether this is a constant guess that is so much worse that it would only squeeze a figure.

    `intervals` is 2 × scores: those of the machine's own scores, on the same rows.
    """
    low, high = np.asarray(intervals)
    if baseline == "majority":
        return not (low - _FAR_OFF < scores).any()
    return baseline == "mean" and not (high + _FAR_OFF > scores).any()


def ordering(value: object) -> tuple[int, float, str]:
    """Returns the key by which a setting's values are sorted. Numbers come first, in their order."""
    return (0, value, "") if isinstance(value, int | float) else (1, 0, value_text(value))


def axis_label(key: str) -> str:
    """Returns the label of this setting's axis, with its unit."""
    words, _, unit = _parts(key)
    return f"{words} ({unit})" if unit else words


def setting_text(key: str, value: object) -> str:
    """Returns a setting with its value, such as "d = 3"."""
    _, short, unit = _parts(key)
    return f"{short} = {_value_text(key, value)} {'' if value is None else unit}".strip()


def _value_text(key: str, value: object) -> str:
    return "∞" if value is None and full_key(key) == "task.snr_db" else literal(value_text(value, 4))


def _parts(key: str) -> tuple[str, str, str]:
    """Returns the setting's name in words, its short name, and its unit."""
    key = full_key(key)
    *blocks, last = key.split(".")
    if blocks == ["parameters"]:  # the user's own name, whose ending need not be a unit
        return literal(last, 40), literal(last, 40), ""
    stem, _, ending = last.rpartition("_")
    unit = _UNITS.get(ending, "") if stem and "_per_" not in last else ""
    owner = next((f"{block}'s " for block in blocks if block.endswith("_filter")), "")
    plain = literal(owner + (stem if unit else last), 40).replace("_", " ")
    words, short = _NAMES.get(key, (plain, plain))
    return words, short, unit
