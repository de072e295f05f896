"""The bench file that points at an emulator."""

import os
from pathlib import Path
from typing import Any

from labelm.config import BenchConfig, to_yaml
from labelm.config.instruments import ROLES
from labelm.errors import InputError
from labelm.folders import replace_file
from labelm.optics import MODULATORS

_HEADING = "# Written by `labelm emulate`. Its addresses hold while that emulator runs.\n"


def describe(bench: BenchConfig, drivers: dict[str, dict[str, object]]) -> dict[str, Any]:
    """Returns the bench file for `bench`, with these drivers and their options in place of its own."""
    document = {"emulated": True, "laser_thz": bench.laser_thz}
    blocks = {}
    for role, instrument in bench.main_blocks.items():
        settings = set(type(instrument).model_fields) - {"driver"}
        blocks[role] = drivers[role] | instrument.model_dump(mode="json", include=settings)
    if bench.rf.max_power_dbm is None:
        blocks["rf"]["max_power_dbm"] = max(0.0, bench.rf.power_dbm)
    # The level is stated, so that the model stays true if rf.power_dbm is then changed.
    model = bench.model.model_dump(include=set(MODULATORS)) | {"at_power_dbm": bench.rf.power_dbm}
    model |= bench.model.model_dump(mode="json", exclude_defaults=True)
    # Further instruments are real, and a run on the emulator must not touch them.
    left_out = {*ROLES, "instruments", "model", "driver_folder"}
    rest = bench.model_dump(mode="json", exclude=left_out, exclude_defaults=True)
    return document | blocks | rest | {"model": model}


def write(path: Path, document: dict[str, Any]) -> None:
    """Write it whole or not at all, so that a script may wait for the file and then use it."""
    try:
        if os.path.lexists(path) and not _is_an_emulators(path):
            raise InputError(f"{path} exists, and no emulator wrote it. Give another name with --write.")
        path.parent.mkdir(parents=True, exist_ok=True)
        replace_file(path, (_HEADING + to_yaml(document)).encode())
    except OSError as error:
        raise InputError(
            f"{path} cannot be written ({error.strerror}). Give another with --write."
        ) from error


def _is_an_emulators(path: Path) -> bool:
    """A file that was copied from one and then pointed at a real bench has the heading too."""
    if not path.is_file():
        return False
    with path.open(encoding="utf-8", errors="replace") as file:
        return file.readline(len(_HEADING)) == _HEADING and file.readline(80) == "emulated: true\n"
