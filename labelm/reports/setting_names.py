"""Config keys in the words and units of a figure."""

from labelm.config import full_key
from labelm.reports.style import literal
from labelm.studies.scan_file import value_text

_UNITS = {"db": "dB", "dbm": "dBm", "ghz": "GHz", "thz": "THz", "rad": "rad", "ms": "ms", "s": "s", "k": "K"}
_NAMES = {
    # key: the words, and what stands for them beside a value
    "encoding.repeat": ("lines per feature, d", "d"),
    "encoding.scale": ("scale of the encoding", "scale"),
    "encoding.placement": ("placement on the comb", "placement"),
    "encoding.order": ("order of the features", "order"),
    "encoding.method": ("encoding", "encoding"),
    "encoding.masks": ("number of masks", "masks"),
    "readout.nodes": ("number of nodes", "nodes"),
    "task.snr_db": ("signal-to-noise ratio", "SNR"),
    "task.rows": ("number of rows", "rows"),
    "task.components": ("number of principal components", "components"),
    "task.window": ("window (rows)", "window"),
    "task.horizon": ("horizon (rows)", "horizon"),
    "training.ridge": ("ridge parameter, λ", "λ"),
    "training.rule": ("training rule", "rule"),
    "training.train_fraction": ("share of rows trained on", "training share"),
    "training.repartitions": ("number of repartitions", "repartitions"),
    "training.acquire": ("training rows measured", "measured"),
    "bench.laser_thz": ("laser frequency", "laser"),
    "bench.rf.power_dbm": ("RF level", "RF level"),
    "bench.rf.frequency_ghz": ("RF frequency", "RF frequency"),
    "bench.input_filter.settle_ms": ("input filter's settle time", "input settle time"),
    "bench.readout_filter.settle_ms": ("readout filter's settle time", "readout settle time"),
    "bench.model.m1": ("modulation depth m₁ (rad)", "m₁"),
    "bench.model.m2": ("modulation depth m₂ (rad)", "m₂"),
    "bench.model.epsilon": ("second harmonic's strength, ε", "ε"),
    "bench.model.phi_rad": ("second harmonic's phase, Φ", "Φ"),
    "bench.model.theta_rad": ("phase between the modulators, θ", "θ"),
    "bench.model.at_power_dbm": ("RF level of the model", "model's level"),
    "bench.model.noise_relative": ("relative noise of a reading", "noise"),
}


def axis_label(key: str) -> str:
    """Returns the label of this setting's axis, with its unit."""
    words, _, unit = _parts(key)
    return f"{words} ({unit})" if unit else words


def setting_text(key: str, value: object) -> str:
    """Returns a setting with its value, such as "d = 3"."""
    _, short, unit = _parts(key)
    return f"{short} = {tick_text(value)} {'' if value is None else unit}".strip()


def tick_text(value: object) -> str:
    """Returns a setting's value as a figure shows it."""
    return "none" if value is None else literal(value_text(value))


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
