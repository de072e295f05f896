"""The one list of the settings that may leave the lab, in a report, an export or an archive.

A key of the bench that is not listed here stays in the lab. Of a path, only the file's name leaves.
"""

import re
from collections.abc import Mapping
from typing import Any

from labelm.config.code import CODE_KEYS
from labelm.config.experiment import Config
from labelm.config.instruments import ROLES
from labelm.config.loading import TASK_FILES, Document, dotted

_OF_A_FILTER = ("settle_ms", "offset_ghz", "max_input_dbm")
_PHYSICS = {
    *("laser_thz", "laser_power_dbm", "averaging", "emulated"),
    *(f"rf.{key}" for key in ("frequency_ghz", "power_dbm", "max_power_dbm", "trim_db", "warm_up_s")),
    *(f"input_filter.{key}" for key in _OF_A_FILTER),
    *(f"readout_filter.{key}" for key in (*_OF_A_FILTER, "ports")),
    *(f"spectrometer.{key}" for key in ("port", "sweep_s")),
}
_BLOCKS_OF_PHYSICS = ("model.", "twin.", "faults.")  # these take no key that labelm does not know
_A_DRIVERS_NAME = re.compile(rf"({'|'.join(ROLES)}|instruments\.\w+)\.driver")
_PATHS = (*(f"task.{key}" for key in TASK_FILES), *CODE_KEYS, "bench")
_LABEL = re.compile(r" (?=\w+=)")


def is_public(key: str) -> bool:
    """Returns whether the setting with this full dotted key may leave the lab."""
    if not key.startswith("bench."):
        return True
    key = key.removeprefix("bench.")
    return key in _PHYSICS or key.startswith(_BLOCKS_OF_PHYSICS) or bool(_A_DRIVERS_NAME.fullmatch(key))


def file_name(path: str) -> str:
    """Returns the last part of a path, which may be another system's."""
    return re.split(r"[\\/]", path)[-1]


def public_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Returns what may leave the lab of these settings, which are given by their full dotted keys."""
    return {key: _public_value(key, value) for key, value in settings.items() if is_public(key)}


def public_choice(key: str, values: list[object], index: int) -> object:
    """Returns one of the values that a key is swept over, or its number if it may not leave the lab."""
    value = values[index]
    if is_public(key) and not isinstance(value, dict):  # a whole block may hold anything
        return _public_value(key, value)
    return f"#{index + 1}"


def public_name(name: str, settings: Mapping[str, Any]) -> str:
    """Returns the name of a session that has these settings.

    Up to version 0.3, a sweep wrote any value into its sessions' names, as in "run resource=GPIB::7".
    """
    withheld = {
        (key.rpartition(".")[2], file_name(str(value)))  # a path was made absolute after it was typed
        for key, value in settings.items()
        if not is_public(key)
    }
    paths = {key.rpartition(".")[2] for key in _PATHS}
    words, *labels = _LABEL.split(name)
    for label in labels:
        key, _, value = label.partition("=")
        is_a_block = value.startswith("{'")
        if is_a_block or (key, file_name(value)) in withheld:
            value = "#"
        elif key in paths:
            value = file_name(value)
        words += f" {key}={value}"
    return words


def all_settings(config: Config) -> dict[str, Any]:
    """Returns every setting that has a value, public or not, by its full dotted key."""
    return {key: value for key, value in dotted(config.model_dump(mode="json")).items() if value is not None}


def config_paths(config: Config) -> list[str]:
    """Returns the paths of the config's tables and code."""
    return [value for key, value in all_settings(config).items() if key in _PATHS]


def public_document(block: Document, above: str = "") -> Document:
    """Returns what may leave the lab of a config, or of its block whose dotted keys start with `above`."""
    public = {}
    for name, value in block.items():
        key = f"{above}{name}"
        if isinstance(value, dict):
            public[name] = public_document(value, f"{key}.")
        elif is_public(key):
            public[name] = _public_value(key, value)
    return {name: value for name, value in public.items() if value != {}}


def public_config(config: Config) -> Document:
    """Returns what may leave the lab of this config. It is valid, but names no way to an instrument."""
    public = public_document(config.model_dump(mode="json"))
    public["name"] = public_name(config.name, all_settings(config))
    task = public["task"]
    if task["test_file"] and task["test_file"] == task["file"]:  # only their folders told them apart
        task["test_file"] = f"test-{task['file']}"
    return public


def _public_value(key: str, value: Any) -> Any:
    if key not in _PATHS:
        return value
    if isinstance(value, list):  # a scan's axis
        return [_public_value(key, each) for each in value]
    return file_name(value) if isinstance(value, str) else value
