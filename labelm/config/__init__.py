"""The config: its sections, and how it is read and checked."""

from labelm.config.bench import BenchConfig
from labelm.config.drivers import addresses, driver_maker, integration_s, make_drivers, resolved_addresses
from labelm.config.experiment import Config, EncodingConfig, TaskConfig, TrainingConfig
from labelm.config.instruments import FilterConfig
from labelm.config.loading import (
    Overrides,
    full_key,
    load_analysis,
    load_bench,
    load_config,
    override,
    parse_overrides,
)
from labelm.config.model import FilterModel, ModelConfig
from labelm.config.yaml_files import parse_stored_yaml, parse_yaml, to_yaml, write_yaml
from labelm.optics.parameters import FILTERS

__all__ = [
    "FILTERS",
    "BenchConfig",
    "Config",
    "EncodingConfig",
    "FilterConfig",
    "FilterModel",
    "ModelConfig",
    "Overrides",
    "TaskConfig",
    "TrainingConfig",
    "addresses",
    "driver_maker",
    "full_key",
    "integration_s",
    "load_analysis",
    "load_bench",
    "load_config",
    "make_drivers",
    "override",
    "parse_overrides",
    "parse_stored_yaml",
    "parse_yaml",
    "resolved_addresses",
    "to_yaml",
    "write_yaml",
]
