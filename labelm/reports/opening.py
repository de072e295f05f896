"""Opening any file of labelm's, which may be unfinished, damaged, or someone else's."""

from labelm.lifecycle import Summary, outline, replay
from labelm.procedures import procedure_class
from labelm.session import Session
from labelm.session.safety import danger_of


def summarise(session: Session, *, analyse: bool = True) -> Summary:
    """Returns the stored results. If there are none, `analyse` finds those of the rows so far, in memory."""
    lacks_results = session.summary is None and len(session.log) > 0
    if analyse and lacks_results and procedure_class(session.kind).may_analyse_unasked(session):
        replay(session)
    state = session.state
    stored: Summary = {"notes": []} | (session.summary or {})
    if session.damage:
        stored["notes"] = [f"Damaged, and left out: {', '.join(session.damage)}.", *stored["notes"]]
    is_safe = danger_of(session, state) is None
    return stored | outline(session, complete=state == "complete") | {"state": state, "safe": is_safe}
