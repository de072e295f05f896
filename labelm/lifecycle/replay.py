"""Run a session's procedure again on its recorded readings."""

import math
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from labelm import limits
from labelm.acquisition import Bench, Recording
from labelm.config import Config, Overrides, parse_overrides
from labelm.config.sweeps import grid_points, parse_axes, point_name
from labelm.errors import InputError
from labelm.lifecycle.changes import changed_config, procedure_of
from labelm.lifecycle.summary import Summary, run_procedure
from labelm.procedures import reanalysis
from labelm.procedures.own import Function
from labelm.session import Contents, Session, Status, layout
from labelm.wording import BASELINE_NAMES

# Another machine rounds otherwise, and another scikit-learn may put a borderline row elsewhere.
_TOLERANCE = 1e-5
_SCORE_TOLERANCE = 1e-3
_FIT_TOLERANCE = 1e-2
_BASELINES = {
    layout.RIVAL_SCORE.of(mode, name).path for mode in ("digital", "optical") for name in BASELINE_NAMES
} - {layout.RIVAL_SCORE.of("optical", "digital").path}


def replay(
    session: Session, overrides: Overrides = (), out: Path | None = None, function: Function | None = None
) -> Summary:
    """Changes `session` in memory alone. `reproduced` is None where there is nothing to compare with."""
    stored_summary, stored = session.summary, _comparable(session.contents)
    procedure = procedure_of(session, changes := parse_overrides(overrides), function)
    config = _reconfigured(session, changes)
    if is_anew := config != session.config:
        reanalysis.adopt(session, config)
    differences = None
    with session.suspected():
        recording = Recording(session)
        summary = run_procedure(procedure, Bench(recording), recording, complete=session.state == "complete")
        if stored_summary and not is_anew:
            differences = _differences(stored, _comparable(session.contents), stored_summary, summary)
            differences += _changed_optical_weights(session, summary)
    if session.damage:
        differences = [f"{what} (damaged: `labelm resume` makes that again)" for what in session.damage]
    if out is not None:
        session.put({layout.REPLAY_OF: session.path.name})
        with session.created_in(out, f"{config.name}-replay"):
            summary["session"] = str(session.path)
    return summary | {
        "reproduced": None if differences is None else not differences,
        "differences": differences,
    }


def replay_over(
    path: Path, overrides: Overrides, over: Iterable[str], out: Path | None = None
) -> Iterator[tuple[Session, Summary]]:
    """A replay for each point of a sweep, with its `settings`. All are checked before the first."""
    stored, changes = Session.read(path), parse_overrides(overrides)
    if stored.kind != "experiment":
        raise InputError(f"{path}: is no experiment, so a replay has no setting to sweep.")
    procedure_of(stored, dict(changes))  # it refuses code that is not the user's
    name = str(changes.get("name", stored.config.name))
    points = [
        (point, changes | parse_overrides(point) | {"name": point_name(name, point)})
        for point in grid_points(parse_axes(over, limits.SWEEP_POINTS))
    ]
    for _, its in points:
        _reconfigured(stored, its)
    for point, its in points:
        session = stored.copy()  # a running session would differ by now
        yield session, replay(session, its, out) | {"settings": point}


def _reconfigured(session: Session, changes: dict[str, object]) -> Config:
    allowed = reanalysis.changeable_keys(session) if session.kind == "experiment" else frozenset()
    fewer = changes.get("training.repartitions")
    if isinstance(fewer, int) and 0 < fewer < session.config.readout.optical_repartitions:
        changes = {"readout.optical_repartitions": fewer} | changes
    keys = ", ".join(sorted(allowed)) or "nothing"
    why = f"the readings were taken with it. A replay of this session can change {keys}"
    config = changed_config(session.config, changes, allowed.__contains__, why)
    return reanalysis.checked(session, config) if allowed else config


def _comparable(contents: Contents) -> dict[str, Any]:
    """Not the baselines, which do not rest on the readings."""
    return {
        key: value.copy()
        for key, value in contents.items()
        if key.startswith(layout.DERIVED) and isinstance(value, np.ndarray) and key not in _BASELINES
    }


def _differences(
    stored: dict[str, Any], again: dict[str, Any], summary: Summary, summary_again: Summary
) -> list[str]:
    found = [
        f"/{key}" for key in sorted(stored) if key not in again or not _agree(key, stored[key], again[key])
    ]
    for mode, result in summary.get("results", {}).items():
        if (
            not abs(summary_again.get("results", {}).get(mode, {}).get("mean", np.nan) - result["mean"])
            <= _SCORE_TOLERANCE
        ):
            found.append(f"the {mode} score")
    if "returned" in summary and not _is_alike(summary["returned"], summary_again.get("returned")):
        found.append("what the procedure returned")
    return found


def _is_alike(stored: Any, again: Any) -> bool:
    if isinstance(stored, dict) and isinstance(again, dict):
        return _is_alike([*map(list, stored.items())], [*map(list, again.items())])
    if isinstance(stored, list) and isinstance(again, list):
        return len(stored) == len(again) and all(map(_is_alike, stored, again))
    if isinstance(stored, float) and isinstance(again, float):
        return math.isclose(stored, again, rel_tol=_TOLERANCE, abs_tol=1e-12)
    return bool(stored == again)


def _changed_optical_weights(session: Session, summary: Summary) -> list[str]:
    """A replay reuses these, but it also trains the first repartition's anew."""
    was_mended = (session.log.steps["status"] == Status.DAMAGED).any()  # and so has a row that they never saw
    if was_mended or layout.FOR_LIGHT not in session or "optical" not in summary["results"]:
        return []
    used, anew = (session.get(slot).weights[:1] for slot in (layout.OPTICAL_WEIGHTS, layout.FOR_LIGHT))
    return [] if _agree("weights", used, anew) else [f"/{layout.OPTICAL_WEIGHTS.path}/weights"]


def _agree(key: str, stored: Any, again: Any) -> bool:
    if stored.shape != again.shape or (np.isnan(stored) != np.isnan(again)).any():
        return False
    stored, again = np.nan_to_num(stored * 1.0), np.nan_to_num(again * 1.0)
    if key.endswith("score"):
        return bool(abs(stored.mean() - again.mean()) <= _SCORE_TOLERANCE)
    differing = np.abs(stored - again) > (_FIT_TOLERANCE if key.endswith("_fitted") else _TOLERANCE) * np.abs(
        stored
    ).max(initial=0)
    return bool(differing.sum() <= (1e-4 * stored.size if key.endswith("predicted") else 0))
