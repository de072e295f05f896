"""A session's tables as CSV files, and its steps' filters as the .wsp text that was sent."""

import json
import re
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd

from labelm.errors import InputError
from labelm.folders import refuse_unwritable
from labelm.reports.opening import summarise
from labelm.reports.tables import rows_table, session_tables
from labelm.session import Session
from labelm.session.public import public_session
from labelm_drivers.profile import FilterLimits

# Where a cell may begin: an Excel that is set to semicolons splits the lines there, whatever the quotes.
_FORMULA = re.compile(r"""(^|[;\t\r\n])(?=[\s"]*[=+\-@])""")
_SIGNED_NUMBER = re.compile(r"[+-]\d+(\.\d+)?")
_WIDEST_FILTER_GHZ = 100_000


def export_session(session: Session, folder: Path, steps: Sequence[int] = ()) -> list[Path]:
    """Writes the session's tables and these steps' filters, all or none, and returns their paths.

    A file that is already there is left alone if it is the same, and refused if not.
    """
    for step in steps:
        if not 0 <= step < len(session.log):
            has = f"steps 0 to {len(session.log) - 1}" if len(session.log) else "no steps"
            raise InputError(f"--step {step}: {session.path} has {has}. Export it, and see steps.csv.")
    with session.suspected():
        summarise(session)
        session = public_session(session)
        tables = session_tables(session)
        profiles = dict(profile for step in steps for profile in _profiles(session, step))
    return _write_all({f"{name}.csv": _csv(table) for name, table in tables.items()} | profiles, folder)


def export_table(table: pd.DataFrame, path: Path) -> Path:
    """Writes one table as CSV, and returns its path. A file with other contents is refused."""
    return _write_all({path.name: _csv(table)}, path.parent)[0]


def write_predictions(session: Session, path: Path) -> None:
    """Writes each row of a prediction session, with what was predicted for it."""
    with session.suspected():
        table = rows_table(session)
    export_table(table, path)


def _profiles(session: Session, step: int) -> Iterator[tuple[str, bytes]]:
    sitting = [each for each in session.sittings if each.first_step <= step][-1]
    instruments = json.loads(sitting.instruments)
    bench = session.bench_of(sitting)
    logged = session.log.steps[step]
    held = session.log.held(step)
    mark = "-simulated" if session.simulated else ""
    for role, spec in (("input_filter", bench.input_filter), ("readout_filter", bench.readout_filter)):
        limits = FilterLimits(**instruments[role]["limits"])
        if not 0 < limits.stop_ghz - limits.start_ghz < _WIDEST_FILTER_GHZ:
            raise ValueError(f"no filter has the range of its {role}")
        sent = held.applied(session.log.filter(logged[role]), role)
        yield f"step-{step}-{role}{mark}.wsp", bench.grid(spec).profile(sent, limits).wsp.encode()


def _csv(table: pd.DataFrame) -> bytes:
    """Excel needs the byte order mark to read UTF-8."""
    inert = table.apply(lambda column: column.map(_inert) if column.dtype.kind == "O" else column)
    text: str = inert.to_csv(header=[str(_inert(name)) for name in table], index=False, lineterminator="\r\n")
    return text.encode("utf-8-sig", errors="backslashreplace")


def _inert(cell: object) -> object:
    """An apostrophe keeps a spreadsheet from running text as a formula."""
    if not isinstance(cell, str) or _SIGNED_NUMBER.fullmatch(cell):
        return cell
    return _FORMULA.sub(r"\1'", cell)


def _write_all(files: dict[str, bytes], folder: Path) -> list[Path]:
    """They go in only once all are written, so that a full disk leaves no half of one."""
    refuse_unwritable("--out", folder)
    for name, data in files.items():
        if (folder / name).exists() and (folder / name).read_bytes() != data:
            raise InputError(
                f"{folder / name} is already there, with other contents, and is never overwritten. "
                "Move it away, or name another folder with --out."
            )
    with tempfile.TemporaryDirectory(dir=folder) as drafts:
        new = [Path(drafts, name) for name in files if not (folder / name).exists()]
        for draft in new:
            draft.write_bytes(files[draft.name])
        for draft in new:
            draft.rename(folder / draft.name)
    return [folder / name for name in sorted(files)]
