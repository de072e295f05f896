"""Gathering an archive's files in a scratch folder, and packing them."""

import re
import tempfile
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import requires, version
from pathlib import Path

import pandas as pd

from labelm.archive.methods import methods_table
from labelm.archive.own_code import ArchivedCode
from labelm.archive.readme import Member, readme
from labelm.config import Config, to_yaml
from labelm.config.code import CODE_KEYS, file_of, module_of, named_code
from labelm.config.loading import Document
from labelm.config.public import public_config
from labelm.errors import InputError
from labelm.folders import refuse_unless_new
from labelm.procedures import procedure_class
from labelm.reports import export_session, export_table
from labelm.reports.opening import summarise
from labelm.reports.tables import filters_table
from labelm.session import Contents, Session, layout, read_contents
from labelm.session.hdf5 import render
from labelm.session.public import public_session
from labelm.session.records import rebuild
from labelm.studies.scan_file import Scan, public_scan, scan_contents, session_or_scan
from labelm.wording import counted

_OWN_FILES = {
    "configs/*.yaml": "your names, notes, tags and parameters",
    "tables/*/rows.csv": "your data, with its column names and labels",
    "tables/*-recorded-elsewhere*/hidden.csv": "the nodes that you recorded, with their names",
    "tables/*/calls.csv": "all that your code set on instruments, and what they answered",
    "tables/*/events.csv": "any warnings that your code logged",
    "tables/*/arrays.csv": "what your code stored",
    "sessions/*.h5": "all of these again, each version of your code, and what it noted, decided and returned",
}


@dataclass(frozen=True)
class Archive:
    """What was written."""

    files: list[str]
    """The paths inside the zip file."""
    own_files: dict[str, str]
    """What the files with the user's own words and data hold, by a pattern of their paths."""
    warnings: list[str]


def write_archive(paths: Sequence[Path], archive: Path) -> Archive:
    """Writes these sessions and scans to a new zip file, whole or not at all. None of their code is run."""
    if archive.suffix.lower() != ".zip":
        raise InputError(f"--archive: {archive} must end in .zip.")
    refuse_unless_new("--archive", archive)
    code = ArchivedCode()
    with tempfile.TemporaryDirectory(dir=archive.parent) as scratch:
        folder = Path(scratch, "archive")
        members = [_add(path, folder, code) for path in paths]
        warnings = list(dict.fromkeys(code.warnings))
        texts = code.files | {
            "README.md": readme(members, list(code.files), warnings),
            "requirements.txt": _requirements(members, code.packages),
        }
        for name, text in texts.items():
            _write(folder / name, text.encode(errors="backslashreplace"))
        own_files = dict.fromkeys(code.files, "your code")
        own_files |= {pattern: what for pattern, what in _OWN_FILES.items() if any(folder.glob(pattern))}
        draft = Path(scratch, "draft.zip")
        files = sorted(file.relative_to(folder).as_posix() for file in folder.rglob("*") if file.is_file())
        with zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED) as packed:
            for name in files:
                packed.write(folder / name, name)
        draft.rename(archive)
    return Archive(files, own_files, warnings)


def _add(path: Path, folder: Path, code: ArchivedCode) -> Member:
    opened = session_or_scan(path)
    if isinstance(opened, Scan):
        return _add_scan(opened, path, folder, code)
    if opened.state == "running":
        raise InputError(f"{path}: is still running. Archive it once it has ended.")
    if opened.damage:  # a copy would get new checksums, which would hide that
        raise InputError(f"{path}: is damaged in {', '.join(opened.damage)}. `labelm resume` mends it.")
    return _add_session(opened, folder, code)


def _add_scan(original: Scan, path: Path, folder: Path, code: ArchivedCode) -> Member:
    scan = public_scan(original)
    contents = read_contents(path) | scan_contents(scan)
    copy = _write_copy(contents, original.base, code.add(original.base, None), folder, path.stem)
    points = counted(scan.mean.size, "point")
    methods = [("Readings", "SIMULATED"), ("Scan", f"{points} over {', '.join(scan.axes)}")]
    methods += [("Note", note) for note in scan.notes]
    return Member(copy.stem, "scan", True, methods, rebuild(dict, contents, layout.SOFTWARE.path))


def _add_session(original: Session, folder: Path, code: ArchivedCode) -> Member:
    """Writes the session's public copy, and makes its tables and methods from that file."""
    names = code.add(original.config, original)
    with original.suspected():
        public = public_session(original)
    session = Session.read(_write_copy(public.contents, original.config, names, folder, public.path.stem))
    stem = session.path.stem
    tables = folder / "tables" / stem
    files = export_session(session, tables)
    if len(session.log):
        files.append(export_table(filters_table(session), tables / "filters.csv"))
    with session.suspected():
        methods = methods_table(session, summarise(session, analyse=False))
    return Member(
        stem=stem,
        kind=session.kind,
        simulated=session.simulated,
        methods=methods,
        software=session.get(layout.SOFTWARE),
        replay_options=_replay_options(session.config) if procedure_class(session.kind).has_plan else None,
        columns={file.stem: pd.read_csv(file, nrows=0).columns.tolist() for file in files},
        reading_unit=session.find(layout.READING_UNIT) or "",
    )


def _write_copy(contents: Contents, config: Config, names: dict[str, str], folder: Path, stem: str) -> Path:
    """Writes public contents and their config, and returns the copy's path. `names` is from `code.add`."""
    stem = _free_stem(folder / "sessions", stem)
    copy = folder / "sessions" / f"{stem}.h5"
    stored = contents | {layout.CONFIG.path: to_yaml(_with_code(config, names, root=""))}
    _write(copy, render(stored)[0])  # a new file has no freed space that could hold old text
    _write(folder / "configs" / f"{stem}.yaml", to_yaml(_with_code(config, names, root="../")).encode())
    return copy


def _with_code(config: Config, names: dict[str, str], root: str) -> Document:
    """Returns the public config, which finds its code in the archive whose folder lies at `root`."""
    document = public_config(config)
    for key, name in names.items():
        section, _, last = key.rpartition(".")
        block = document[section] if section else document
        block[last] = root + name if file_of(name) else name
    if config.bench.driver_folder:
        document["bench"]["driver_folder"] = root or "."
    return document


def _replay_options(config: Config) -> list[str]:
    """A module is imported only if the user names it."""
    modules = {key: name for key, name in named_code(config).items() if key in CODE_KEYS and module_of(name)}
    options = []
    for key, name in modules.items():
        options += ["--set", f"{key}={name}"]
    return options


def _free_stem(folder: Path, wanted: str) -> str:
    """Returns a name that any system takes, and that no file in the folder has in any letter case."""
    wanted = re.sub(r"[^\w.=+~-]+", "-", wanted).strip("-.") or "session"
    taken = {file.stem.lower() for file in folder.glob("*")}
    stems = (wanted, *(f"{wanted}-{number + 2}" for number in range(len(taken))))
    return next(stem for stem in stems if stem.lower() not in taken)


def _requirements(members: Sequence[Member], packages: set[str]) -> str:
    """Returns the versions that the latest session recorded, and this PC's of the other packages."""
    needed = {re.split(r"[^\w.-]", each)[0] for each in requires("labelm") or () if "extra ==" not in each}
    lines = [f"# For labelm {version('labelm')}, which is installed from its source."]
    for package in sorted({name.lower() for name in needed | packages} - {"labelm"}):
        recorded = [member.software[package] for member in members if package in member.software]
        chosen = recorded[-1] if recorded else version(package)
        others = sorted(set(recorded) - {chosen})
        remark = f"  # some sessions had {', '.join(others)}" if others else ""
        lines.append(f"{package}=={chosen}{remark}")
    return "\n".join(lines) + "\n"


def _write(path: Path, data: bytes | memoryview) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
