"""Running a session's procedure again on its recorded readings, and comparing with the stored results."""

import math
import re
from collections.abc import Iterable, Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from labelm import limits
from labelm.acquisition import Analysis, OtherSettingError, Recording
from labelm.config import Config, Overrides, parse_overrides
from labelm.config.sweeps import grid_points, parse_axes, point_name
from labelm.errors import InputError
from labelm.lifecycle.changes import changed_config, procedure_of
from labelm.lifecycle.own_code import keeping_code
from labelm.lifecycle.summary import run_procedure
from labelm.procedures import Procedure, reanalysis
from labelm.procedures.base import Function
from labelm.results import Findings, OlderRelease, Summary
from labelm.session import Session, Status, layout
from labelm.wording import BASELINE_NAMES

# Another machine rounds otherwise, and another scikit-learn may put a borderline row elsewhere.
_TOLERANCE = 1e-5
_SCORE_TOLERANCE = 1e-3
_FIT_TOLERANCE = 1e-2
_SHARE_OF_BORDERLINE_ROWS = 1e-4


def replay(
    session: Session, overrides: Overrides = (), out: Path | None = None, function: Function | None = None
) -> Summary:
    """Analyses the session again, in memory, and returns the summary with how it compares to the stored one.

    `reproduced` and `differences` are None where there is nothing to compare with. If an older release found
    other figures in an undamaged file, `older_release` holds those.
    """
    stored = _results_in(session)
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
        try:
            summary = run_procedure(procedure, Recording(session), Analysis(), complete=is_complete)
        except OtherSettingError as error:
            if not has_new_settings:
                raise
            raise InputError(
                f"--set: with this {', '.join(changes)}, the procedure needs readings that were never taken."
            ) from error
        if session.damage:
            summary = summary.changed(state=session.state)
            differences = [f"{what} (damaged: `labelm resume` makes that again)" for what in session.damage]
        elif stored_summary and not has_new_settings:
            differences = _differing(stored, _results_in(session))
            if not procedure.is_users_code:  # which may put any weights in light
                differences += _changed_optical_weights(session, summary)
            if differences:
                older_release = _from_an_older_release(session, stored_summary)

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
    why = f"the session rests on it. A replay of this one can change {keys}"
    config = changed_config(session.config, changes, lambda key: key in allowed, why)
    return reanalysis.checked(session, config) if allowed else config


def _results_in(session: Session) -> dict[str, Any]:
    """Returns a copy of the hidden layer and the results that the session holds now, by their names in words.

    Baselines rest on no reading, and are left out.
    """
    summary = session.summary or Findings()
    rivals = BASELINE_NAMES.keys() - {"digital"}
    baselines = {layout.RIVAL_SCORE.of(score, rival).path for score in summary.results for rival in rivals}
    results = {
        f"/{path}": value.copy()
        for path, value in sorted(session.contents.items())
        if path.startswith(layout.DERIVED) and isinstance(value, np.ndarray) and path not in baselines
    }
    results |= {f"the {name} score": np.array([result.mean]) for name, result in summary.results.items()}
    return results | {"what the procedure returned": summary.returned}


def _differing(stored: dict[Any, Any], again: dict[Any, Any]) -> list[str]:
    """Returns the name of each stored result that is missing or different the second time."""
    return [name for name in stored if name not in again or not _agree(name, stored[name], again[name])]


def _changed_optical_weights(session: Session, summary: Summary) -> list[str]:
    """Returns the path of the weights that were put in light, if a replay has just trained other ones."""
    was_mended = (session.log.steps["status"] == Status.DAMAGED).any()  # and so has a row that they never saw
    if was_mended or layout.FOR_LIGHT not in session or "optical" not in summary.results:
        return []
    if _is_older(session.get(layout.SOFTWARE).get("labelm")):  # which trained them in its own way
        return []
    used = session.get(layout.OPTICAL_WEIGHTS).weights[:1]
    trained_again = session.get(layout.FOR_LIGHT).weights[:1]
    name = f"/{layout.OPTICAL_WEIGHTS.path}/weights"
    return _differing({name: used}, {name: trained_again})


def _from_an_older_release(session: Session, stored: Summary) -> OlderRelease | None:
    """Returns the stored figures with the release that found them, unless that is this one or a later."""
    if not _is_older(stored.analysed_by):
        return None
    shown = stored.model_fields_set & {"results", "capacity", "returned", "findings"}
    return OlderRelease(
        version=stored.analysed_by,
        has_checksums=session.has_checksums,
        **{name: getattr(stored, name) for name in shown},
    )


def _is_older(release: object) -> bool:
    return not release or _release_numbers(str(release)) < _release_numbers(version("labelm"))


def _release_numbers(release: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", release)[:3]]


def _agree(name: str, stored: Any, again: Any) -> bool:
    if isinstance(stored, np.ndarray):
        return _arrays_agree(name, stored, again)
    if isinstance(stored, dict) and isinstance(again, dict):
        return list(stored) == list(again) and not _differing(stored, again)
    if isinstance(stored, list) and isinstance(again, list):
        return len(stored) == len(again) and not _differing(dict(enumerate(stored)), dict(enumerate(again)))
    if isinstance(stored, float) and isinstance(again, float):
        return math.isclose(stored, again, rel_tol=_TOLERANCE, abs_tol=1e-12)
    return bool(stored == again)


def _arrays_agree(path: str, stored: Any, again: Any) -> bool:
    if stored.shape != again.shape or (np.isnan(stored) != np.isnan(again)).any():
        return False
    stored = np.nan_to_num(stored * 1.0)  # the product makes floats of booleans
    again = np.nan_to_num(again * 1.0)
    # A procedure's own arrays may have any name, and get no allowance for it.
    name = "" if path.startswith(f"/{layout.ARRAYS.path}/") else path.rpartition("/")[2]
    if name.endswith("score"):  # one for each repartition, and a borderline row may move each
        return bool(np.abs(stored - again).mean() <= _SCORE_TOLERANCE)
    tolerance = _FIT_TOLERANCE if name.endswith("_fitted") else _TOLERANCE
    is_different = np.abs(stored - again) > tolerance * np.abs(stored).max(initial=0)
    allowed = _SHARE_OF_BORDERLINE_ROWS * stored.size if name == "predicted" else 0
    return bool(is_different.sum() <= allowed)
