"""Which of a config's settings had any bearing on its run. A config holds a value for every key."""

from collections.abc import Iterator
from typing import Any

from labelm.config import FILTERS, BenchConfig, Config, FilterModel, ModelConfig, TrainingConfig
from labelm.machine.machine import Machine
from labelm.optics import FilterParameters, Parameters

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


def used_settings(config: Config, *, on_twins: bool, has_task: bool) -> dict[str, Any]:
    """Returns the settings that have a value and were used, by their keys as `--set` takes them."""
    unused = {*_NO_SETTINGS, *_unused_by_the_bench(config.bench, on_twins)}
    unused.update(_unused_by_the_machine(config) if has_task else ("task", "encoding", "training", "readout"))
    return dict(_leaves(config.model_dump(mode="json"), "", unused))


def _unused_by_the_machine(config: Config) -> Iterator[str]:
    yield from Machine.of(config).encoding.unused_keys
    if config.task.dataset != "nlc":
        yield "task.snr_db"
    if config.encoding.method not in ("random", "trained"):
        yield "encoding.masks"
    if ":" in config.training.rule:
        yield "training.ridge"
    if config.recorded_elsewhere:
        yield "training.acquire"
    if config.task.test_file:
        yield "training.train_fraction"
    if config.task.is_capacity and not config.procedure:
        yield from (f"training.{name}" for name in TrainingConfig.model_fields)
    if not config.optical_repartitions:
        yield "readout.optical_repartitions"


def _unused_by_the_bench(bench: BenchConfig, on_twins: bool) -> Iterator[str]:
    if not on_twins:
        yield from _OF_THE_TWINS
    if not bench.spectrometer:
        yield from _OF_THE_ANALYSERS_TWIN
    if not bench.has_readout_filter:
        yield "bench.model.readout_filter"
        yield from (f"bench.readout_filter.{name}" for name in ("settle_ms", "offset_ghz", "max_input_dbm"))
    if not bench.has_photodiodes:
        yield "bench.readout_filter.ports"


def _leaves(block: dict[str, Any], prefix: str, unused: set[str]) -> Iterator[tuple[str, Any]]:
    for name, value in block.items():
        key = prefix + name
        if value is None or key in unused:
            continue
        if isinstance(value, dict):
            yield from _leaves(value, f"{key}.", unused)
        else:
            yield key, value
