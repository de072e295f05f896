"""Opening any file of labelm's, which may be unfinished, damaged, or someone else's."""

from pathlib import Path

from labelm.config.code import runs_own_code
from labelm.lifecycle import Summary, outline, replay
from labelm.procedures import BUILT_IN
from labelm.session import Session
from labelm.session.safety import danger_of
from labelm.session.session import HoldsAScanError
from labelm.studies.scan_file import Scan, read_scan


def session_or_scan(path: Path) -> Session | Scan:
    """Returns what the file holds, for the commands that take both."""
    try:
        return Session.read(path)
    except HoldsAScanError:
        return read_scan(path)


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
