"""A session's record of whether the bench was left safe.

A sitting at a real bench begins by writing `PENDING`, in place of any earlier record. Whoever then fails to
confirm the safe state writes the danger. If the run is killed, only its guardian takes `PENDING` away.
"""

from pathlib import Path

from labelm.errors import UNSAFE
from labelm.session import layout
from labelm.session.layout import SAFETY, Slot
from labelm.session.session import Session

PENDING = "pending"

_UNGUARDED = f"{UNSAFE}. The run was killed, and no guardian has confirmed the safe state."


def recorded_danger(session: Session) -> str | None:
    """What was found when the safe state could not be confirmed. A replay was at no bench."""
    record = session.find(SAFETY)
    return None if record == PENDING or layout.REPLAY_OF in session else record


def danger_of(session: Session, state: str) -> str | None:
    """Why the bench may not be safe after a session that is in this state, or None."""
    if state == "killed" and session.find(SAFETY) == PENDING and layout.REPLAY_OF not in session:
        return _UNGUARDED
    return recorded_danger(session)


def record_safety(path: Path, danger: str | None) -> None:
    """Write the danger into a session that nobody is writing. None says that the bench is safe."""
    with Session.reopened(path) as session:
        values: dict[Slot[str], object] = {SAFETY: danger}
        if session.summary:
            values[layout.SUMMARY] = session.summary.changed(safe=danger is None).as_stored()
        session.put(values)
        with session.writing():
            pass  # which writes the whole file
