"""Read a config and its bench file, apply `--set`, and validate: once, here at the edge."""

import copy
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from labelm.config.bench import BenchConfig, Origin
from labelm.config.code import CODE_KEYS, file_of
from labelm.config.complaints import complaints
from labelm.config.drivers import check_drivers, path_options, stated_blocks, unfilled_fields
from labelm.config.experiment import Config
from labelm.config.instruments import ABSENT, SIMULATED
from labelm.config.yaml_files import parse_yaml, read_yaml
from labelm.errors import InputError
from labelm.values import BadValueError, Number
from labelm_drivers import DRIVERS

CAMPAIGN = "campaign"
LEVEL = "bench.rf.power_dbm"
TASK_FILES = ("file", "test_file")
_MOST_COMPLAINTS = 10  # in one refusal, so that the first stays on the screen
Document = dict[str, Any]
Overrides = Iterable[str] | Mapping[str, object]
"""Either `dotted.key=value` texts, as typed after `--set`, or dotted keys with their values."""


def load_config(source: Path | Document, overrides: Overrides = (), part: Document | None = None) -> Config:
    """Returns the checked config. Of a file with a campaign, `part` gives the dotted keys of one run."""
    path, document = _read(source, may_be_a_campaign=part is not None)
    if _has_no_key_of_a_config(document) and not document.keys().isdisjoint(BenchConfig.model_fields):
        raise InputError(
            f"{path}: is a bench file. Give a config with a task, and `bench: {path.name}` in it."
        )
    document.setdefault("name", path.stem)
    return _for_a_bench(_load(document, path, overrides, part=part), path)


def load_analysis(source: Path | Document, overrides: Overrides = ()) -> Config:
    """Returns the checked config of a hidden layer that was recorded elsewhere."""
    path, document = _read(source, may_be_a_campaign=False)
    document.setdefault("name", path.stem if isinstance(source, Path) else "analysis")
    config = _load(document, path, overrides)
    if not config.recorded_elsewhere:
        raise InputError(
            f"{path}: task.hidden is missing. Name the array or the columns that hold the recorded nodes, "
            "or measure them with `labelm run`."
        )
    return config


def load_bench(source: Path | Document | None, overrides: Overrides = ()) -> Config:
    """Returns a config for work that needs no task. `source` is a config, a bench, or None (the default)."""
    path, document = (Path("the default bench"), {}) if source is None else _read(source)
    if _has_no_key_of_a_config(document):
        document = {"bench": path.name if isinstance(source, Path) else document}
    document.setdefault("name", path.stem if isinstance(source, Path) else "bench")
    changes = parse_overrides(overrides)
    if not document.get("procedure") and "procedure" not in changes:
        document.setdefault("task", {"dataset": "iris"})
    return _for_a_bench(_load(document, path, changes, needs_task=False), path)


def override(config: Config, overrides: Overrides) -> Config:
    """Returns a changed copy of a config that is already valid."""
    document = config.model_dump(mode="json")
    if "repartitions" not in config.training.model_fields_set:  # its default follows encoding.method
        del document["training"]["repartitions"]
    return _load(document, Path("--set"), overrides, needs_task=False, origin=config.bench.origin)


def read_bench_block(path: Path) -> Document:
    """Return the bench that a bench file or a config states, not validated but with its paths absolute."""
    document = read_yaml(path)
    if _has_no_key_of_a_config(document):
        document = {"bench": document}
    _include_bench(document, path.parent, {"": str(path)})
    block = document.get("bench")
    return block if isinstance(block, dict) else {}


def stated_limit_dbm(path: Path) -> float | None:
    """Return a file's rf.max_power_dbm alone, since its own rf.power_dbm may be above that by now."""
    rf = read_bench_block(path).get("rf")
    stated = rf.get("max_power_dbm") if isinstance(rf, dict) else None
    try:
        return None if stated is None else float(TypeAdapter(Number).validate_python(stated))
    except ValidationError as error:
        raise InputError(f"{path}: rf.max_power_dbm is {stated!r}. Give a number.") from error


def parse_overrides(overrides: Overrides) -> dict[str, object]:
    """Returns full dotted keys and their values. A key of the bench may leave out the leading `bench.`."""
    if isinstance(overrides, Mapping):
        return {full_key(key): value for key, value in overrides.items()}
    parsed = {}
    for text in overrides:
        key, equals, value = text.partition("=")
        if not equals or not all(key.strip().split(".")):
            raise InputError(f"--set {text}: write it as dotted.key=value, such as training.ridge=1e-6.")
        # The shell takes the quotes off task.decimal=",", and a bare comma is not YAML. Nor are notes.
        is_text = value == "," or key.strip() == "notes"
        parsed[full_key(key.strip())] = value if is_text else parse_yaml(value, f"--set {key}")
    return parsed


def full_key(key: str) -> str:
    """Returns the key with `bench.` before it, if it is one of the bench's that was typed without."""
    return f"bench.{key}" if key.partition(".")[0] in BenchConfig.model_fields else key


def dotted(block: Document) -> dict[str, Any]:
    """Returns the values of nested blocks by their dotted keys."""
    flat: dict[str, Any] = {}
    for key, value in block.items():
        if isinstance(value, dict):
            flat |= {f"{key}.{inner}": leaf for inner, leaf in dotted(value).items()}
        else:
            flat[str(key)] = value
    return flat


def _read(source: Path | Document, *, may_be_a_campaign: bool = True) -> tuple[Path, Document]:
    path = source if isinstance(source, Path) else Path("config")
    document = read_yaml(source) if isinstance(source, Path) else copy.deepcopy(source)
    if CAMPAIGN in document and not may_be_a_campaign:
        raise InputError(f"{path}: is a campaign, for `labelm plan` and `labelm run`. Give a single config.")
    return path, document


def _for_a_bench(config: Config, path: Path) -> Config:
    if config.recorded_elsewhere:
        raise InputError(
            f"{path}: task.hidden names nodes that were recorded elsewhere, so there is nothing to measure "
            "or to simulate. Score them with `labelm analyse`, or remove task.hidden."
        )
    return config


def _has_no_key_of_a_config(document: Document) -> bool:
    return document.keys().isdisjoint({*Config.model_fields, CAMPAIGN})


def _is_file(path: str | Path) -> bool:
    return os.path.isfile(path)  # noqa: PTH113 (unlike Path.is_file, it never raises)


def _load(
    document: Document,
    path: Path,
    overrides: Overrides,
    needs_task: bool = True,
    part: Document | None = None,
    origin: Origin | None = None,
) -> Config:
    """Returns the config with `part` and `overrides` applied. `origin` is that of a bench loaded earlier."""
    sources = {"": str(path)}  # where the keys with each prefix were given, for a refusal to name
    part = dict(part or {})
    document.pop(CAMPAIGN, None)
    if "bench" in part:
        document["bench"] = part.pop("bench")
    if LEVEL in part and document.get("rf_level_dbm") is not None:
        part["rf_level_dbm"] = part.pop(LEVEL)
    changes = parse_overrides(overrides)
    has_new_bench = origin is None or any(key.startswith("bench") for key in changes)
    _anchor_config(document, path.parent)
    if "bench" in changes:
        document["bench"] = changes.pop("bench")
        sources["bench"] = "--set"
        _include_bench(document, Path(), sources)
        origin = _origin(sources.get("bench."))
    else:
        _include_bench(document, path.parent, sources)
        own_file = str(path) if path.suffix else None  # a config from Python has only a name
        origin = origin or _origin(sources.get("bench.", own_file))
    _apply(document, part, sources, f"{path}, {CAMPAIGN}", path.parent)
    _apply(document, _with_own_level(document, changes), sources, "--set", Path())
    # A bench from an archive has no addresses, and needs none for a replay.
    config = _validate(document, sources, checks_drivers=has_new_bench)
    for key in TASK_FILES if needs_task else ():
        file = getattr(config.task, key)
        if file and not _is_file(file):
            raise _missing_file(f"task.{key}", file, sources)
    return config.model_copy(update={"bench": config.bench.with_origin(origin)})


def _missing_file(key: str, file: Path, sources: dict[str, str]) -> InputError:
    complaint = f"names {file}, which is not there. Paths start from the config's folder."
    return _refusal({key: complaint}, sources)


def _origin(source: str | None) -> Origin:
    if source is None or not _is_file(source):
        return Origin(seen_limits_dbm=(None,))
    file = Path(source).parent.resolve() / Path(source).name
    limit_dbm = None
    with suppress(InputError):  # it is reported with the rest
        limit_dbm = stated_limit_dbm(file)
    return Origin(file, (limit_dbm,))


def _with_own_level(document: Document, changes: dict[str, object]) -> dict[str, object]:
    """Returns the changes, and those that put the config's rf_level_dbm in place of rf.power_dbm."""
    level_dbm = changes.get("rf_level_dbm", document.get("rf_level_dbm"))
    if level_dbm is None:
        return changes
    model_level = {}
    with suppress(ValidationError):  # it is reported with the rest
        model_level = BenchConfig.model_validate(document.get("bench") or {}).model_level
    level_dbm = changes.get(LEVEL, level_dbm)
    return model_level | changes | {LEVEL: level_dbm, "rf_level_dbm": level_dbm}


def _include_bench(document: Document, folder: Path, sources: dict[str, str]) -> None:
    """Puts a bench file's content in place of its name, and makes the bench's paths absolute."""
    if isinstance(document.get("bench"), str):
        path = folder / document["bench"]
        if not _is_file(path):
            raise _missing_file("bench", path, sources)
        block = read_yaml(path)
        if "task" in block:
            raise _refusal({"bench": f"names {path}, which is a config. Name a bench file."}, sources)
        document["bench"] = block["bench"] if list(block) == ["bench"] else block
        folder = path.parent
        sources["bench."] = str(path)
    _anchor_bench(document.get("bench"), folder)


def _anchor_config(document: Document, folder: Path) -> None:
    """Makes the paths of tables and code absolute. A procedure is always a file's, never a module's."""
    _anchor(document.get("task"), TASK_FILES, folder)
    for key in CODE_KEYS:
        section, _, last = key.rpartition(".")
        block = document.get(section) if section else document
        if not isinstance(block, dict):
            continue
        name = block.get(last)
        if isinstance(name, str) and ":" in name and (file_of(name) or key == "procedure"):
            file, _, attribute = name.rpartition(":")
            block[last] = f"{_absolute(file, folder)}:{attribute}"


def _anchor_bench(bench: object, folder: Path) -> None:
    if not isinstance(bench, dict):
        return
    for block in stated_blocks(bench).values():
        paths = path_options(block.get("driver"))
        # The vendor's files are in %APPDATA%.
        block |= {key: os.path.expandvars(block[key]) for key in paths if isinstance(block.get(key), str)}
        _anchor(block, paths, folder)
        if block.get("driver", SIMULATED) not in (*DRIVERS, SIMULATED, ABSENT):
            bench.setdefault("driver_folder", ".")
    _anchor(bench, ["driver_folder"], folder)


def _anchor(block: object, keys: Iterable[str], folder: Path) -> None:
    """Makes the paths under these keys absolute, starting from the folder of the file that names them."""
    for key in keys:
        if isinstance(block, dict) and isinstance(block.get(key), str | Path):
            block[key] = _absolute(str(block[key]), folder)


def _absolute(path: str, folder: Path) -> str:
    with suppress(ValueError, RuntimeError):  # no usable path: reported when it is opened
        return str((folder / Path(path.replace("\\", "/")).expanduser()).resolve())
    return path


def _apply(document: Document, changes: Document, sources: dict[str, str], source: str, folder: Path) -> None:
    """Sets each dotted key in the document, and notes in `sources` that `source` gave it."""
    for key, value in changes.items():
        *parents, last = key.split(".")
        block = document
        for name in parents:
            # Copied, because a YAML alias may share this block with another key.
            block[name] = copy.copy(block.get(name)) or {}
            block = block[name]
            if not isinstance(block, dict):
                raise InputError(f"{source} {key}: {name} is a value, and has no keys inside it.")
        block[last] = value
        sources[key] = source
    _anchor_config(document, folder)
    _anchor_bench(document.get("bench"), folder)


def _validate(document: Document, sources: dict[str, str], *, checks_drivers: bool) -> Config:
    try:
        config = Config.model_validate(_without_empty_blocks(document))
        if checks_drivers:
            check_drivers(config.bench)
    except ValidationError as error:
        raise _refusal(_with_unfilled(complaints(error, Config), document), sources) from error
    except BadValueError as error:
        raise _refusal(_with_unfilled({f"bench.{error.key}": str(error)}, document), sources) from error
    return config


def _with_unfilled(found: dict[str, str], document: Document) -> dict[str, str]:
    """Validation goes in stages, and would name a blank bench file's fields one attempt at a time."""
    unfilled = {f"bench.{key}": text for key, text in unfilled_fields(document.get("bench")).items()}
    return unfilled | {key: text for key, text in found.items() if key not in unfilled}


def _without_empty_blocks(document: Document) -> Document:
    """A heading whose lines are all commented out means its defaults. An empty `bench:` stays an error."""
    blocks = ("encoding", "training", "readout", "parameters", "faults", "model")
    return {
        key: _without_empty_blocks(value) if key == "bench" and isinstance(value, dict) else value
        for key, value in document.items()
        if value is not None or key not in blocks
    }


def _refusal(found: dict[str, str], sources: dict[str, str]) -> InputError:
    lines = []
    for key, complaint in list(found.items())[:_MOST_COMPLAINTS]:
        prefix = max((prefix for prefix in sources if key.startswith(prefix)), key=len)
        key_in_its_file = key.removeprefix(prefix) if prefix == "bench." else key
        lines.append(f"{sources[prefix]}: {key_in_its_file} {complaint}")
    return InputError("\n".join(lines))
