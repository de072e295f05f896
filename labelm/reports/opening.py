"""Opening any file of labelm's, which may be unfinished, damaged, or someone else's."""

from pathlib import Path

from labelm.config.code import runs_own_code
from labelm.errors import InputError
from labelm.lifecycle import Summary, outline, replay
from labelm.procedures import BUILT_IN
from labelm.session import Session, layout, newest, read_contents
from labelm.session.safety import danger_of
from labelm.studies.scan_file import Scan, read_scan


def open_file(path: Path) -> Session | Scan:
    """Changes nothing in its folder, unlike `Session.read`."""
    if path.is_dir():
        raise InputError(f"{path}: is a folder. Give a .h5 file; `labelm list` shows those in a folder.")
    contents = read_contents(newest(path))
    return read_scan(path) if contents[layout.KIND.path] == "scan" else Session(contents, path)


def open_session(path: Path) -> Session:
    if isinstance(opened := open_file(path), Scan):
        raise InputError(f"{path}: holds a scan, not a session. `labelm report` shows it.")
    return opened


def summarise(session: Session, *, analyse: bool = True) -> Summary:
    """The stored results. Where there are none yet, `analyse` finds those of the rows so far, in memory."""
    if (
        analyse
        and session.summary is None
        and len(session.log)
        and session.kind in BUILT_IN
        and not runs_own_code(session.config)
    ):
        replay(session)
    state = session.state
    stored: Summary = {"notes": []} | (session.summary or {})
    if session.damage:
        stored["notes"] = [f"Damaged, and left out: {', '.join(session.damage)}.", *stored["notes"]]
    is_safe = danger_of(session, state) is None
    return stored | outline(session, complete=state == "complete") | {"state": state, "safe": is_safe}
