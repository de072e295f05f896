"""The bench file that a calibration leads to."""

from pathlib import Path
from typing import Any

from labelm.config import FILTERS, BenchConfig, write_yaml
from labelm.config.model import ModelConfig
from labelm.session import Session, layout

_SUPERSEDED: dict[str, Any] = {
    "ideal": True,  # it would discard what was measured
    "laser_offset_ghz": True,  # now part of laser_thz
    "input_filter": {"reversed_phase": True},  # the fitted phases are in the filter's own sign
    "readout_filter": {"reversed_phase": True},
}
"""The keys of `model` that a calibration measures under another name."""
_ONLY_OF_A_BELIEF = {"calibrated", "knows_phase"}


def write_bench_file(session: Session, path: Path) -> None:
    """Writes the session's bench with what was measured, and with the waits that its filters need."""
    summary = session.summary
    assert summary and summary.calibrated
    found = summary.calibrated
    bench = session.config.bench
    # An empty key is written only where that is not its default.
    document = _merged(
        bench.model_dump(mode="json", exclude_none=True, exclude={"model", "twin"}),
        bench.model_dump(mode="json", exclude_defaults=True, exclude={"model", "twin"}),
    )
    model = _model_block(bench.model, found.model)
    is_rehearsal = session.on_twins and bench.is_real  # which has measured nothing of the real bench
    if is_rehearsal:
        model |= {"calibrated": False, "knows_phase": False}
    document |= {"laser_thz": found.laser_thz, "model": model}
    for role in found.settle:
        document[role]["offset_ghz"] = model[role]["offset_ghz"]
        wait_ms = found.settle[role].proposed_ms
        if wait_ms > document[role]["settle_ms"] or not is_rehearsal:
            document[role]["settle_ms"] = wait_ms
    if session.on_twins:
        truth = _true_model(bench, session.config.seed, found.laser_thz)
        twin = _differences(truth, ModelConfig.model_validate(model).model_dump(mode="json"))
    else:  # what was measured is now the best guess at the truth too
        twin = _without(bench.twin.model_dump(mode="json"), found.model)
        twin = _without(twin, _SUPERSEDED)
    if twin:
        document["twin"] = twin
    source = "Calibrated on a SIMULATED bench" if session.simulated else "Calibrated"
    heading = f"{source}, {session.get(layout.CREATED)}, in {session.path.name}. ± is one standard error."
    write_yaml(path, document, "\n".join([heading, *summary.findings]))


def _model_block(stated: ModelConfig, measured: dict[str, Any]) -> dict[str, Any]:
    """What was measured, and every other key that the old bench file set."""
    kept = stated.model_dump(mode="json", exclude_defaults=True, exclude=_SUPERSEDED)
    model = _merged(kept, measured)
    if "gains" not in measured:
        return model
    model["saturation"] = kept.get("saturation")  # not measured, and the default is for the twins' own gains
    # A reading shows only the product of gain and loss, and the measured gains assume the default loss.
    more_loss_db = _insertion_loss_db(stated) - _insertion_loss_db(ModelConfig())
    model["gains"] = [float(f"{gain * 10 ** (more_loss_db / 10):.4g}") for gain in measured["gains"]]
    return model


def _true_model(bench: BenchConfig, seed: int, new_laser_thz: float) -> dict[str, Any]:
    """The simulated bench that was calibrated, with nothing left to a default that the new file may move."""
    truth = bench.as_simulated().model
    if truth.ideal:  # spelt out, since `ideal` would put the laser wherever the new file says
        truth = truth.effective().model_copy(update={"ripple_seed": truth.ripple_seed})
    block = truth.model_dump(mode="json", exclude=_ONLY_OF_A_BELIEF)
    moved_ghz = 1000 * (new_laser_thz - bench.laser_thz)
    block["laser_offset_ghz"] = round(truth.laser_offset_ghz - moved_ghz, 6)  # to 1 kHz
    if truth.at_power_dbm is None:
        block["at_power_dbm"] = bench.rf.power_dbm
    if truth.ripple_seed is None:
        block["ripple_seed"] = seed
    for role in FILTERS:
        if block[role]["settle_ms"] is None:
            block[role]["settle_ms"] = getattr(bench, role).settle_ms
    return block


def _differences(block: dict[str, Any], other: dict[str, Any]) -> dict[str, Any]:
    """The keys of `block`, at every depth, that have another value in `other`."""
    return {
        key: _differences(value, other[key]) if isinstance(value, dict) else value
        for key, value in block.items()
        if value != other[key]
    }


def _without(block: dict[str, Any], other: dict[str, Any]) -> dict[str, Any]:
    """The keys of `block`, at every depth, that `other` lacks."""
    kept = {}
    for key, value in block.items():
        if isinstance(value, dict):
            inner = _without(value, other.get(key, {}))
            if inner:
                kept[key] = inner
        elif key not in other:
            kept[key] = value
    return kept


def _insertion_loss_db(model: ModelConfig) -> float:
    return model.input_filter.insertion_loss_db + model.readout_filter.insertion_loss_db


def _merged(below: dict[str, Any], above: dict[str, Any]) -> dict[str, Any]:
    """The keys of both, at every depth. Where both have a value, `above` wins."""
    merged = below | above
    for key, value in above.items():
        if isinstance(value, dict) and isinstance(below.get(key), dict):
            merged[key] = _merged(below[key], value)
    return merged
