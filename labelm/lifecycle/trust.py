"""The one rule for the code and the addresses that a session or a queue names, since it may be anyone's.

They are used only if they come from the user: named in this command, or found in the working folder.
For a bench, a file in that folder may state them, or the user may have run that bench before on this PC.
"""

import hashlib
import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from labelm.config import BenchConfig, Config
from labelm.config.code import analysis_code, file_of
from labelm.config.drivers import ADAPTER, library_options, stated_blocks
from labelm.config.instruments import ABSENT, FURTHER, ROLES, FurtherConfig, InstrumentConfig
from labelm.config.loading import read_bench_block
from labelm.errors import InputError
from labelm.folders import cache_folder
from labelm_drivers import DRIVERS


@dataclass(frozen=True)
class Access:
    """A setting of the bench that leads to an instrument, or to code that is loaded for it."""

    key: str
    value: str
    is_code: bool


def is_near(path: Path) -> bool:
    """Returns whether it lies in the working folder."""
    here = Path.cwd().resolve()
    # The name is judged first, since resolving a network path would contact its server.
    is_named_here = Path(os.path.normpath(here / path)).is_relative_to(here)
    return is_named_here and path.resolve().is_relative_to(here)


def far_code(config: Config) -> dict[str, str]:
    """Returns the code, by its key, that is run only if the user names it. Drivers go with the bench."""
    code = analysis_code(config)
    files = {key: file_of(name) for key, name in code.items()}  # a module may be any that is installed
    return {key: code[key] for key, file in files.items() if file is None or not is_near(file)}


def refuse_untrusted_code(config: Config, source: object, named_keys: Collection[str] = ()) -> None:
    """Refuses code in a stored config that is not the user's. Call this before any of it is loaded."""
    for key, name in far_code(config).items():
        if key not in named_keys:
            raise InputError(
                f"{source}: names code outside this folder, {name}. "
                f"If you trust it, name it yourself with --set {key}=file.py:name."
            )


def code_as_named(config: Config, named: Iterable[tuple[str, str]]) -> dict[str, object]:
    """Returns those of the user's keys and names that mean this config's code, which may have moved."""
    found: dict[str, object] = {}
    for key, stored in analysis_code(config).items():
        names = [name for its_key, name in named if its_key == key]
        same = [name for name in names if Path(name).resolve() == Path(stored)]
        moved = [name for name in names if Path(name).name == Path(stored.replace("\\", "/")).name]
        if same or moved:
            found[key] = (same or moved)[0]
    return found


def named_access(bench: BenchConfig, changes: Mapping[str, object]) -> set[Access]:
    """Returns what the user's own `changes` have put into this bench."""
    prefixes = tuple(f"{key}." for key in changes)
    return {access for access in _access(bench) if f"{access.key}.".startswith(prefixes)}


def refuse_untrusted_bench(bench: BenchConfig, source: object, named: Collection[Access] = ()) -> None:
    """Refuses a stored bench that is not the user's. Call this before its drivers are imported."""
    unknown = [each for each in _access(bench) if each not in named and not os.path.exists(_record(each))]  # noqa: PTH110
    if not unknown:
        return
    files = files_in_working_folder()
    if bench.origin.file and is_near(bench.origin.file):
        files.append(bench.origin.file)
    stated = {access for _, each in instruments_stated_in(files) for access in _access(each)}
    refused = [each for each in unknown if each not in stated]
    code = [each for each in refused if each.is_code]
    if refused:
        what = "code outside this folder" if code else "instruments that you have not used on this PC"
        settings = ", ".join(f"{each.key} is {each.value}" for each in code or refused)
        raise InputError(
            f"{source}: names {what}: {settings}. Nothing was loaded or sent. "
            "Name your own bench file with --set bench=FILE."
        )


def remember(bench: BenchConfig) -> None:
    """Notes that the user runs this bench, so that its sessions can be resumed with no more ado."""
    with suppress(OSError):  # the user is then asked to name the bench
        for access in _access(bench):
            record = _record(access)
            record.parent.mkdir(parents=True, exist_ok=True)
            record.touch()


def _access(bench: BenchConfig) -> list[Access]:
    if not bench.is_real:
        return []
    found = []
    for role, instrument in bench.blocks.items():
        is_own = instrument.driver not in DRIVERS
        if is_own:
            found.append(Access(f"bench.{role}.driver", instrument.driver, is_code=True))
        if is_own and bench.driver_folder:
            found.append(Access("bench.driver_folder", str(bench.driver_folder), is_code=True))
        is_adapter = instrument.driver == ADAPTER  # its options name a class, and what to call on it
        for name, value in instrument.options.items():
            # Nothing says which options of a lab's own driver are its address.
            if value is not None and (is_own or is_adapter or _has_text(value)):
                is_code = is_adapter or name in library_options(instrument.driver)
                found.append(Access(f"bench.{role}.{name}", str(value), is_code))
        if isinstance(instrument, FurtherConfig):
            for name, value in instrument.set_at_start.items():
                found.append(Access(f"bench.{role}.set_at_start.{name}", str(value), is_code=False))
    return list(dict.fromkeys(found))


def _has_text(value: object) -> bool:
    items = value if isinstance(value, list | tuple) else [value]
    return any(isinstance(item, str | Path) for item in items)


def _record(access: Access) -> Path:
    """Code counts only for the working folder from which it was run."""
    folder = Path.cwd().resolve() if access.is_code else ""
    digest = hashlib.sha256(ascii([access.key, access.value, str(folder)]).encode()).hexdigest()
    return cache_folder() / "known-benches" / digest[:32]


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
