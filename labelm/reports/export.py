"""A session's tables as CSV files, and its steps' filters as the .wsp text that was sent."""

import filecmp
import json
import re
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd

from labelm.errors import InputError
from labelm.lifecycle import refuse_unwritable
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
    refuse_unwritable("--out", folder)
    with tempfile.TemporaryDirectory(dir=folder) as drafts:
        for name, table in tables.items():
            _write_csv(table, Path(drafts, f"{name}.csv"))
        for name, text in profiles.items():
            Path(drafts, name).write_bytes(text.encode("ascii"))
        return _move_in(sorted(Path(drafts).iterdir()), folder)


def export_table(table: pd.DataFrame, path: Path) -> Path:
    """Writes one table as CSV, and returns its path. A file with other contents is refused."""
    refuse_unwritable("--out", path.parent)
    with tempfile.TemporaryDirectory(dir=path.parent) as drafts:
        draft = Path(drafts, path.name)
        _write_csv(table, draft)
        return _move_in([draft], path.parent)[0]


def write_predictions(session: Session, path: Path) -> None:
    """Writes each row of a prediction session, with what was predicted for it."""
    with session.suspected():
        table = rows_table(session)
    export_table(table, path)


def _profiles(session: Session, step: int) -> Iterator[tuple[str, str]]:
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
        yield f"step-{step}-{role}{mark}.wsp", bench.grid(spec).profile(sent, limits).wsp


def _write_csv(table: pd.DataFrame, path: Path) -> None:
    """Excel needs the byte order mark to read UTF-8."""
    inert = table.apply(lambda column: column.map(_inert) if column.dtype.kind == "O" else column)
    header = [str(_inert(name)) for name in table]
    inert.to_csv(
        path,
        header=header,
        index=False,
        encoding="utf-8-sig",
        errors="backslashreplace",
        lineterminator="\r\n",
    )


def _inert(cell: object) -> object:
    """An apostrophe keeps a spreadsheet from running text as a formula."""
    if not isinstance(cell, str) or _SIGNED_NUMBER.fullmatch(cell):
        return cell
    return _FORMULA.sub(r"\1'", cell)


def _move_in(drafts: list[Path], folder: Path) -> list[Path]:
    places = {folder / draft.name: draft for draft in drafts}
    for place, draft in places.items():
        if place.exists() and not filecmp.cmp(place, draft, shallow=False):
            raise InputError(
                f"{place} is already there, with other contents, and is never overwritten. "
                "Move it away, or name another folder with --out."
            )
    for place, draft in places.items():
        if not place.exists():
            draft.rename(place)
    return list(places)
