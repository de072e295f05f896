"""A session's or a scan's contents as they go into an archive: whole, but for what is private."""

import getpass
import json
import re
import socket
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path, PureWindowsPath
from typing import Any

from labelm.archive.redaction import Redactor
from labelm.config import BenchConfig, Config, parse_yaml, to_yaml
from labelm.config.code import file_of, named_code
from labelm.config.drivers import path_options, stated_blocks
from labelm.config.loading import TASK_FILES, Document
from labelm.session import Contents, Session, layout
from labelm_drivers import DRIVERS

_LEADS_SOMEWHERE = re.compile(
    r"(?:^|_)(?:resources?|addr|address|host|hostname|ip|url|port|com|gpib|visa|device|wsconfig"
    r"|user|username|login|password|secret|token)(?:_|$)",
    re.IGNORECASE,
)
_SOURCE_TEXT = re.compile(r"procedure|sittings/\d+/code/[^/]+/text")


def learn_this_computer(redactor: Redactor) -> None:
    """Tells the redactor who exports, and where."""
    with suppress(OSError, KeyError):  # an account may have no name
        redactor.learn_name(getpass.getuser())
    host = socket.gethostname()
    for name in (host, host.partition(".")[0], Path.home().name):
        redactor.learn_name(name)
    for folder in (Path.home(), Path.cwd()):
        redactor.learn_folder(str(folder))


def learn_file(redactor: Redactor, path: Path, contents: Contents, config: Config) -> None:
    """Tells the redactor the folders, names and addresses of a session or a scan."""
    redactor.learn_from(list(contents.values()))
    files = [path.absolute(), path.resolve(), contents.get(layout.BENCH_FILE.path)]
    files += [getattr(config.task, key) for key in TASK_FILES]
    files += map(file_of, named_code(config).values())
    _learn_folders_of(redactor, files)
    _learn_bench(redactor, config.bench)


def learn_sittings(redactor: Redactor, session: Session) -> None:
    """Tells the redactor the bench of each sitting, whose addresses may differ from the first one's."""
    for sitting in session.sittings:
        _learn_folders_of(redactor, [sitting.bench_file])
        _learn_bench(redactor, session.bench_of(sitting))
        for instrument in json.loads(sitting.instruments).values():
            _learn_addresses(redactor, _take_out_addresses(instrument.get("settings")))


def public_config(redactor: Redactor, config: Config, code: Mapping[str, str], root: str = "") -> Document:
    """Returns the config with empty addresses. `code` has the archive's name for each key's code.

    Paths start from the archive's own folder, which lies at `root`.
    """
    document = config.model_dump(mode="json") | {"bench": _parted(config.bench)[0]}
    for key in TASK_FILES:
        if document["task"][key]:
            document["task"][key] = PureWindowsPath(document["task"][key]).name
    public: Document = redactor.value(document)
    for key, name in code.items():
        section, _, last = key.rpartition(".")
        block = public[section] if section else public
        block[last] = root + name if file_of(name) else name
    if config.bench.driver_folder:
        public["bench"]["driver_folder"] = root or "."
    return public


def public_contents(redactor: Redactor, contents: Contents, config: Document) -> Contents:
    """Returns every stored value without what is private. Any array of numbers passes as it is."""
    public = {}
    for key, value in contents.items():
        if key == layout.CHECKSUMS.path:
            continue
        if key == layout.CONFIG.path:
            value = to_yaml(config)
        elif _SOURCE_TEXT.fullmatch(key):
            value = redactor.code(value)
        elif key.startswith(f"{layout.SOFTWARE.path}/"):  # a version may look like an IP address
            value = redactor.name(value)
        elif re.fullmatch(r"sittings/\d+/bench", key):
            bench = BenchConfig.model_validate(parse_yaml(value, key))
            value = to_yaml(redactor.value(_parted(bench)[0]))
        elif re.fullmatch(r"sittings/\d+/instruments", key):
            snapshot = json.loads(value)
            for instrument in snapshot.values():
                _take_out_addresses(instrument.get("settings"))
            value = json.dumps(redactor.value(snapshot))
        elif re.fullmatch(r"sittings/\d+/bench_file", key):
            continue
        else:
            value = redactor.value(value)
        public["/".join(map(redactor.text, key.split("/")))] = value
    return public


def _parted(bench: BenchConfig) -> tuple[Document, list[object]]:
    """Returns the bench with its private options empty, and their values."""
    document = bench.model_dump(mode="json") | {"driver_folder": None}
    blocks = stated_blocks(document)
    private = []
    for role, block in bench.blocks.items():
        options = {option: blocks[role][option] for option in block.options}
        private += _take_out_addresses(options)
        for option, value in options.items():
            # Nothing says which texts of a lab's own driver are its address.
            may_be_an_address = block.driver not in DRIVERS and any(_texts_in(value))
            if may_be_an_address or option in path_options(block.driver):
                private.append(value)
                options[option] = None
        blocks[role] |= options
    return document, private


def _take_out_addresses(settings: object) -> list[object]:
    """Empties every key, at any depth, whose name says that it leads somewhere. Returns what they held."""
    taken = []
    if isinstance(settings, dict):
        for key in filter(_LEADS_SOMEWHERE.search, settings):
            taken.append(settings[key])
            settings[key] = None
        settings = list(settings.values())
    if isinstance(settings, list):
        for item in settings:
            taken += _take_out_addresses(item)
    return taken


def _learn_bench(redactor: Redactor, bench: BenchConfig) -> None:
    if bench.driver_folder:
        redactor.learn_folder(str(bench.driver_folder))
    _learn_addresses(redactor, _parted(bench)[1])


def _learn_addresses(redactor: Redactor, values: list[object]) -> None:
    for text in _texts_in(values):
        _learn_folders_of(redactor, [text])
        redactor.learn_address(PureWindowsPath(text).name if _is_absolute(text) else text)


def _learn_folders_of(redactor: Redactor, files: list[Any]) -> None:
    for file in map(str, filter(None, files)):
        if _is_absolute(file):
            redactor.learn_folder(re.sub(r"[^\\/]*$", "", file))


def _is_absolute(path: str) -> bool:
    """The path may be another system's."""
    return bool(PureWindowsPath(path).root)


def _texts_in(value: object) -> Iterator[str]:
    if isinstance(value, str | Path):
        yield str(value)
    elif isinstance(value, dict):
        yield from _texts_in(list(value.values()))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _texts_in(item)
