"""Which of a config's settings had any bearing on its run. A config holds a value for every key."""

from collections.abc import Iterator
from typing import Any

from labelm.config import FILTERS, BenchConfig, Config, FilterModel, ModelConfig, TrainingConfig
from labelm.config.public import all_settings
from labelm.machine.machine import Machine
from labelm.machine.mask_encodings import MaskEncoder
from labelm.optics import MODULATORS, FilterParameters, Parameters
from labelm.session import layout
from labelm.session.session import Session

IDEAL_MODEL = ("bench.rf.power_dbm", *(f"bench.model.{name}" for name in (*MODULATORS, "at_power_dbm")))
"""The keys of the bench that the ideal model feels."""

_NO_SETTINGS = ("name", "notes", "tags")
_BELIEVED = {*Parameters.model_fields, "at_power_dbm", "ideal", "calibrated", "knows_phase"}
_OF_THE_TWINS = (
    "bench.twin",
    *(f"bench.model.{name}" for name in ModelConfig.model_fields if name not in _BELIEVED),
    *(
        f"bench.model.{role}.{name}"
        for role in FILTERS
        for name in FilterModel.model_fields
        if name not in FilterParameters.model_fields
    ),
)
_OF_THE_ANALYSERS_TWIN = tuple(
    f"bench.{block}.{name}"
    for block in ("model", "twin")
    for name in ModelConfig.model_fields
    if name.startswith("spectrometer_")
)


def used_settings(session: Session) -> dict[str, Any]:
    """Returns the settings that the session used, by their keys as `--set` takes them.

    Where the run took another value than its config has, that value is given.
    """
    config = session.config
    unused = {*_NO_SETTINGS, *_unused_by_the_bench(config.bench, session.on_twins)}
    has_task = layout.TASK in session
    unused.update(_unused_by_the_machine(config) if has_task else ("task", "encoding", "training", "readout"))
    taken: dict[str, Any] = {}
    if layout.REPARTITIONS in session:
        taken["training.repartitions"] = len(session.get(layout.REPARTITIONS))
    design = session.find(layout.DESIGN)
    if design:
        taken["readout.nodes"] = len(design.nodes)
        if design.has_moved_features:
            taken["encoding.placement"] = "strongest"
    return {key: taken.get(key, value) for key, value in _without(unused, config).items()}


def ideal_settings(config: Config) -> dict[str, Any]:
    """Returns the settings that a scan uses. It models only the modulators, and reads out digitally."""
    unused = {*_NO_SETTINGS, *_unused_by_the_machine(config), "readout.modes", "readout.optical_repartitions"}
    settings = _without(unused, config)
    return {key: settings[key] for key in settings if key in IDEAL_MODEL or not key.startswith("bench.")}


def _without(unused: set[str], config: Config) -> dict[str, Any]:
    """`unused` has keys, and whole blocks."""
    beginnings = tuple(f"{key}." for key in unused)
    return {key: value for key, value in all_settings(config).items() if not f"{key}.".startswith(beginnings)}


def _unused_by_the_machine(config: Config) -> Iterator[str]:
    encoding = Machine.of(config).encoding
    yield from encoding.unused_keys
    if config.task.dataset != "nlc":
        yield "task.snr_db"
    if not issubclass(encoding.encoder_class, MaskEncoder):
        yield "encoding.masks"
    if ":" in config.training.rule:
        yield "training.ridge"
    if config.recorded_elsewhere:
        yield "training.acquire"
    if config.task.test_file:
        yield "training.train_fraction"
    if config.task.is_capacity and not config.procedure:
        yield from (f"training.{name}" for name in TrainingConfig.model_fields)
        yield "readout.modes"
    if not config.optical_repartitions:
        yield "readout.optical_repartitions"


def _unused_by_the_bench(bench: BenchConfig, on_twins: bool) -> Iterator[str]:
    if not on_twins:
        yield from _OF_THE_TWINS
    if bench.model.ideal:
        kept = (*MODULATORS, "at_power_dbm", "ideal", "calibrated", "knows_phase")
        yield from (f"bench.model.{name}" for name in ModelConfig.model_fields if name not in kept)
    if not bench.spectrometer:
        yield from _OF_THE_ANALYSERS_TWIN
    if not bench.has_readout_filter:
        yield "bench.model.readout_filter"
        yield from (f"bench.readout_filter.{name}" for name in ("settle_ms", "offset_ghz", "max_input_dbm"))
    if not bench.has_photodiodes:
        yield "bench.readout_filter.ports"
