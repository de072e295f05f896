"""The bench file that a calibration leads to."""

from pathlib import Path
from typing import Any

from labelm.config import FILTERS, write_yaml
from labelm.config.model import ModelConfig
from labelm.session import Session, layout

_SUPERSEDED: dict[str, Any] = {
    "ideal": True,  # it would discard what was measured
    "laser_offset_ghz": True,  # now part of laser_thz
    "input_filter": {"reversed_phase"},  # the fitted phases are in the filter's own sign
    "readout_filter": {"reversed_phase"},
}
"""The keys of `model` that a calibration measures under another name."""


def write_bench_file(session: Session, summary: dict[str, Any], path: Path) -> None:
    """The session's bench, with what was measured. A settle time may grow, but never shrinks unasked."""
    bench = session.config.bench
    # An empty key is written only where that is not its default.
    document = _merged(
        bench.model_dump(mode="json", exclude_none=True, exclude={"model"}),
        bench.model_dump(mode="json", exclude_defaults=True, exclude={"model"}),
    )
    model = _model_block(bench.model, summary["model"])
    if session.on_twins and bench.is_real:  # a dry run of a real bench has measured nothing of it
        model |= {"calibrated": False, "knows_phase": False}
    document |= {"laser_thz": summary["laser_thz"], "model": model}
    for role in FILTERS:
        document[role]["offset_ghz"] = model[role]["offset_ghz"]
        if summary["settle"][role]["needed_ms"] > document[role]["settle_ms"] + 1e-6:
            document[role]["settle_ms"] = summary["settle"][role]["proposed_ms"]
    source = "Calibrated on a SIMULATED bench" if session.simulated else "Calibrated"
    heading = f"{source}, {session.get(layout.CREATED)}, in {session.path.name}. ± is one standard error."
    write_yaml(path, document, "\n".join([heading, *summary["findings"]]))


def _model_block(stated: ModelConfig, measured: dict[str, Any]) -> dict[str, Any]:
    """What was measured, and every other key that the old bench file set."""
    kept = stated.model_dump(mode="json", exclude_defaults=True, exclude=_SUPERSEDED)
    model = _merged(kept, measured)
    model["saturation"] = kept.get("saturation")  # not measured, and the default is for the twins' own gains
    # A reading shows only the product of gain and loss, and the measured gains assume the default loss.
    more_loss_db = _insertion_loss_db(stated) - _insertion_loss_db(ModelConfig())
    model["gains"] = [float(f"{gain * 10 ** (more_loss_db / 10):.4g}") for gain in measured["gains"]]
    return model


def _insertion_loss_db(model: ModelConfig) -> float:
    return model.input_filter.insertion_loss_db + model.readout_filter.insertion_loss_db


def _merged(below: dict[str, Any], above: dict[str, Any]) -> dict[str, Any]:
    """The keys of both, at every depth. Where both have a value, `above` wins."""
    merged = below | above
    for key, value in above.items():
        if isinstance(value, dict) and isinstance(below.get(key), dict):
            merged[key] = _merged(below[key], value)
    return merged
