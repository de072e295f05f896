"""What bench files state now, which may differ from what a session or a queue has stored."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from labelm.config.bench import BenchConfig
from labelm.config.drivers import stated_blocks
from labelm.config.instruments import ABSENT, FURTHER, ROLES, FurtherConfig, InstrumentConfig
from labelm.config.loading import read_bench_block
from labelm.errors import InputError


def files_in_working_folder() -> list[Path]:
    """Return the YAML files that may be a bench, or a config that names one."""
    return sorted(path for pattern in ("*.yaml", "*.yml") for path in Path.cwd().glob(pattern))


def instruments_stated_in(files: list[Path]) -> Iterator[tuple[Path, BenchConfig]]:
    """Yield each readable file's drivers and their options, even if one of its settings is out of range."""
    for file in files:
        with suppress(InputError, ValidationError):
            block = read_bench_block(file)
            blocks = stated_blocks(block)
            if "rf" not in blocks:
                continue
            stated: dict[str, object] = {
                role: InstrumentConfig.model_validate(blocks.pop(role, {"driver": ABSENT})) for role in ROLES
            }
            stated["instruments"] = {
                role.removeprefix(FURTHER): FurtherConfig.model_validate(each)
                for role, each in blocks.items()
            }
            folder = Path(str(block["driver_folder"])) if block.get("driver_folder") else None
            yield file, BenchConfig().model_copy(update={**stated, "driver_folder": folder})
