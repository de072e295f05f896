"""Gathering an archive's files in a scratch folder, and packing them."""

import re
import shutil
import tempfile
import time
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import requires, version
from pathlib import Path

import pandas as pd

from labelm.archive import copies
from labelm.archive.methods import methods_paragraph
from labelm.archive.own_code import ArchivedCode
from labelm.archive.readme import Member, readme
from labelm.archive.redaction import Redactor
from labelm.config import Config, to_yaml
from labelm.config.code import CODE_KEYS, module_of, named_code
from labelm.errors import InputError
from labelm.lifecycle import refuse_unless_new
from labelm.procedures import procedure_class
from labelm.reports import export_session, export_table
from labelm.reports.opening import summarise
from labelm.reports.tables import filters_table
from labelm.session import Contents, Session, layout, read_contents
from labelm.session.hdf5 import render
from labelm.session.records import rebuild
from labelm.studies.scan_bounds import scan_config
from labelm.studies.scan_file import read_scan, session_or_scan

_PLAIN_FILE = 0o100644 << 16  # a regular file that all may read; zip keeps Unix modes in the upper half


@dataclass(frozen=True)
class Archive:
    """What was written."""

    files: list[str]
    """The paths inside the zip file."""
    warnings: list[str]


def write_archive(paths: Sequence[Path], archive: Path) -> Archive:
    """Writes these sessions and scans to a new zip file, whole or not at all. None of their code is run."""
    if archive.suffix.lower() != ".zip":
        raise InputError(f"--archive: {archive} must end in .zip.")
    refuse_unless_new("--archive", archive)
    redactor = Redactor()
    copies.learn_this_computer(redactor)
    # What one file shows to be private may stand in another's notes. They are read twice, to spare memory.
    for path in paths:
        session, contents, config = _opened(path)
        copies.learn_file(redactor, path, contents, config)
        if session:
            copies.learn_sittings(redactor, session)

    code = ArchivedCode(redactor)
    with tempfile.TemporaryDirectory(dir=archive.parent) as scratch:
        folder = Path(scratch, "archive")
        members = [_add(path, folder, redactor, code) for path in paths]
        warnings = list(dict.fromkeys(map(redactor.text, code.warnings)))
        texts = code.files | {
            "README.md": readme(members, list(code.files), warnings),
            "requirements.txt": _requirements(members, code.packages),
        }
        for name, text in texts.items():
            _write(folder / name, text.encode(errors="backslashreplace"))
        draft = Path(scratch, "draft.zip")
        files = _pack(folder, draft)
        draft.rename(archive)
    return Archive(files, warnings)


def _opened(path: Path) -> tuple[Session | None, Contents, Config]:
    """Returns the session, or None for a scan, with the file's contents and config."""
    opened = session_or_scan(path)
    if not isinstance(opened, Session):
        return None, read_contents(path), scan_config(opened)
    if opened.state == "running":
        raise InputError(f"{path}: is still running. Archive it once it has ended.")
    if opened.damage:  # a copy would get new checksums, which would hide that
        raise InputError(f"{path}: is damaged in {', '.join(opened.damage)}. `labelm resume` mends it.")
    return opened, opened.contents, opened.config


def _add(path: Path, folder: Path, redactor: Redactor, code: ArchivedCode) -> Member:
    """Writes one file's copy, its config and its tables. All but the copy are made from the copy."""
    original, contents, config = _opened(path)
    names = code.add(config, original)
    public = copies.public_contents(redactor, contents, copies.public_config(redactor, config, names))
    stem = _free_stem(folder / "sessions", redactor.text(path.stem))
    copy = folder / "sessions" / f"{stem}.h5"
    _write(copy, render(public)[0])  # a new file has no freed space that could hold old text
    settings = to_yaml(copies.public_config(redactor, config, names, root="../"))
    _write(folder / "configs" / f"{stem}.yaml", settings.encode())
    software = rebuild(dict, public, layout.SOFTWARE.path)
    if original is None:
        scan = read_scan(copy)
        about = f"This is SIMULATED: a scan of {scan.mean.size:,} points over {', '.join(scan.axes)}."
        return Member(stem, "scan", True, " ".join([about, *scan.notes]), software)

    session = Session.read(copy)
    tables = folder / "tables" / stem
    files = export_session(session, tables)
    if len(session.log):
        files.append(export_table(filters_table(session), tables / "filters.csv"))
    with session.suspected():
        methods = methods_paragraph(session, summarise(session, analyse=False))
    return Member(
        stem=stem,
        kind=session.kind,
        simulated=session.simulated,
        methods=methods,
        software=software,
        replay_options=_replay_options(session.config) if procedure_class(session.kind).has_plan else None,
        columns={file.stem: pd.read_csv(file, nrows=0).columns.tolist() for file in files},
        reading_unit=session.find(layout.READING_UNIT) or "",
    )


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


def _pack(folder: Path, path: Path) -> list[str]:
    """Returns the members' names. Each has only its name, the day and plain permissions."""
    names = sorted(file.relative_to(folder).as_posix() for file in folder.rglob("*") if file.is_file())
    with zipfile.ZipFile(path, "w") as archive:
        for name in names:
            member = zipfile.ZipInfo(name, (*time.gmtime()[:3], 0, 0, 0))
            member.compress_type = zipfile.ZIP_DEFLATED
            member.external_attr = _PLAIN_FILE
            member.file_size = (folder / name).stat().st_size
            with (folder / name).open("rb") as source, archive.open(member, "w") as packed:
                shutil.copyfileobj(source, packed)
    return names
