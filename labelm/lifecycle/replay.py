"""Running a session's procedure again on its recorded readings."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from labelm import limits
from labelm.acquisition import Analysis, Recording
from labelm.config import Config, Overrides, parse_overrides
from labelm.config.sweeps import grid_points, parse_axes, point_name
from labelm.errors import InputError
from labelm.lifecycle.changes import changed_config, procedure_of
from labelm.lifecycle.comparison import changed_optical_weights, differing, from_an_older_release, results_in
from labelm.lifecycle.own_code import keeping_code
from labelm.lifecycle.summary import run_procedure
from labelm.procedures import Procedure, reanalysis
from labelm.procedures.base import Function
from labelm.results import Summary
from labelm.session import Session, layout


def replay(
    session: Session, overrides: Overrides = (), out: Path | None = None, function: Function | None = None
) -> Summary:
    """Analyses the session again, in memory, and returns the summary with how it compares to the stored one.

    `reproduced` and `differences` are None where there is nothing to compare with. If an older release found
    other figures in an undamaged file, `older_release` holds those.
    """
    stored = results_in(session)
    stored_summary = session.summary
    changes = parse_overrides(overrides)
    procedure = procedure_of(session, changes, function)
    config = _config_with(changes, procedure, session)
    has_new_settings = config != session.config
    if has_new_settings:
        reanalysis.adopt(session, config)

    differences = None
    older_release = None
    slot = layout.CODE_OF_REPLAY.of(len(session.get(layout.REPLAYS)))
    with session.suspected(), keeping_code(session, slot, procedure, {}):
        is_complete = session.state == "complete"
        summary = run_procedure(procedure, Recording(session), Analysis(), complete=is_complete)
        if session.damage:
            summary = summary.changed(state=session.state)
            differences = [f"{what} (damaged: `labelm resume` makes that again)" for what in session.damage]
        elif stored_summary and not has_new_settings:
            differences = differing(stored, results_in(session))
            if not procedure.is_users_code:  # which may put any weights in light
                differences += changed_optical_weights(session, summary)
            if differences:
                older_release = from_an_older_release(session, stored_summary)

    if out is not None:
        session.put({layout.REPLAY_OF: session.path.name})
        with session.created_in(out, f"{config.name}-replay"):
            summary = summary.changed(session=session.path)
    return summary.changed(
        reproduced=None if differences is None else not differences,
        differences=None if differences is None else tuple(differences),
        older_release=older_release,
    )


def replay_over(
    path: Path, overrides: Overrides, over: Iterable[str], out: Path | None = None
) -> Iterator[tuple[Session, Summary]]:
    """Yields a replay for each point of a sweep, with its `settings`. All are checked before the first."""
    stored = Session.read(path)  # only once, since a running session would differ from point to point
    changes = parse_overrides(overrides)
    checked = stored.copy()
    settings = dict(changes)
    procedure = procedure_of(checked, settings)
    if not procedure.replay_may_change(checked):
        raise InputError(f"{path}: is no experiment, so a replay has no setting to sweep.")
    name = str(changes.get("name", stored.config.name))
    points = []
    axes = parse_axes(over, limits.SWEEP_POINTS)
    for point in grid_points(axes):
        its_changes = parse_overrides(point) | {"name": point_name(name, point, axes)}
        _config_with(settings | its_changes, procedure, checked)
        points.append((point, changes | its_changes))
    for point, its_changes in points:
        session = stored.copy()
        yield session, replay(session, its_changes, out).changed(settings=point)


def _config_with(changes: dict[str, object], procedure: Procedure, session: Session) -> Config:
    """Returns the session's config with these changes. Refuses any that would need new readings."""
    allowed = procedure.replay_may_change(session)
    repartitions = changes.get("training.repartitions")
    if isinstance(repartitions, int) and 0 < repartitions < session.config.readout.optical_repartitions:
        changes = {"readout.optical_repartitions": repartitions} | changes
    keys = ", ".join(sorted(allowed)) or "nothing"
    why = f"the readings were taken with it. A replay of this session can change {keys}"
    config = changed_config(session.config, changes, lambda key: key in allowed, why)
    return reanalysis.checked(session, config) if allowed else config
