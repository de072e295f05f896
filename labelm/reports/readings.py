"""What figures and tables both take from a session, as plain arrays."""

from dataclasses import dataclass

import numpy as np

from labelm.arrays import Bools, Floats
from labelm.measuring import Recording
from labelm.session import Session
from labelm.tasks import Task


@dataclass(frozen=True, eq=False)
class Drift:
    """One entry for each good reference."""

    time_s: Floats
    open: Floats
    """× photodiodes: the open-filter reading less the dark level."""
    comb_db: Floats
    """How far the comb is from the one trained on, as the change of RF level that would move it as far."""


def read_drift(session: Session) -> Drift | None:
    recording = Recording(session)
    if not len(comb_db := recording.drift_db()):
        return None
    references = recording.good_references
    return Drift(np.array([r.time_s for r in references]), np.array([r.open for r in references]), comb_db)


def modes_with_results(session: Session) -> list[str]:
    return [
        mode
        for mode in ("digital", "optical")
        if f"results/{mode}" in session and np.isfinite(session[f"results/{mode}/predicted"]).any()
    ]


def predictions(session: Session, mode: str) -> Floats:
    """Repartitions × rows, NaN where a row was not tested."""
    return np.atleast_2d(session[f"results/{mode}/predicted"])


def output_names(task: Task) -> tuple[str, ...]:
    """With two classes there is one output, which is positive for the second."""
    return task.classes if len(task.classes) > 2 else task.classes[1:] or (task.target_name,)


def measured_rows(session: Session) -> Bools:
    return np.asarray(np.isfinite(session["hidden/power"]).all(axis=1))


def computed_rows(session: Session) -> Bools:
    """Training rows whose hidden layer came from the probes' fit. The session holds no values for them."""
    accepted = bool(session.contents.get("decisions/probes/accepted", False))
    return np.asarray(session["decisions/design/is_training"][0] & ~measured_rows(session) & accepted)


def readout_weights(session: Session) -> dict[str, tuple[Floats, Floats]]:
    """By mode: the weights, repartitions × nodes × outputs, and the intercepts, repartitions × outputs."""
    groups = {
        "digital": "decisions/readout" if session.kind == "prediction" else "results/trained",
        "optical": "decisions/optical_weights",
    }
    return {
        mode: (np.array(session[f"{group}/weights"], ndmin=3), np.atleast_2d(session[f"{group}/intercept"]))
        for mode, group in groups.items()
        if mode in session.config.readout.modes and group in session
    }
