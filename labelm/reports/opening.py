"""Opening any file of labelm's, which may be unfinished, damaged, or someone else's."""

from labelm.lifecycle import outline, replay
from labelm.procedures import procedure_class
from labelm.results import Summary
from labelm.session import Session
from labelm.session.safety import danger_of


def summarise(session: Session, *, analyse: bool = True) -> Summary:
    """Returns the stored results. If there are none, `analyse` finds those of the rows so far, in memory."""
    lacks_results = session.summary is None and len(session.log) > 0
    if analyse and lacks_results and procedure_class(session.kind).may_analyse_unasked(session):
        replay(session)
    state = session.state
    summary = outline(session, complete=state == "complete")
    stored = session.summary
    if stored:
        summary = stored | summary
    damage = [f"Damaged, and left out: {', '.join(session.damage)}."] if session.damage else []
    is_safe = danger_of(session, state) is None
    return summary.changed(state=state, safe=is_safe, notes=(*damage, *summary.notes))
