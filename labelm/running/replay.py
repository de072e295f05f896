"""Run a session's procedure again on its recorded readings."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from labelm.config import Config, Overrides, parse_overrides, to_yaml
from labelm.experiment import Design, make_splits
from labelm.measuring import Recording
from labelm.running.changes import changed_config
from labelm.running.summary import Summary, conclude
from labelm.session import Contents, Session, refusing_damage

_ANALYSIS = {"name", "training.rule", "training.ridge", "training.repartitions"}
_ANALYSIS |= {"readout.modes", "readout.optical_repartitions"}
_SPLITS = {"seed", "training.train_fraction"}
# Another machine rounds otherwise, and another scikit-learn may put a borderline row elsewhere.
_TOLERANCE = 1e-5
_SCORE_TOLERANCE = 1e-3


def replay(session: Session, overrides: Overrides = (), out: Path | None = None) -> Summary:
    """Changes `session` in memory alone. `reproduced` is None where there is nothing to compare with."""
    stored_summary, stored = session.summary, _comparable(session.contents)
    config = _reconfigured(session, parse_overrides(overrides))
    is_anew = config != session.config
    if is_anew:
        _adopt(session, config)
    differences = None
    with refusing_damage(session.path):
        summary = conclude(Recording(session), complete=session.state == "complete")
        if stored_summary and not is_anew:
            differences = _differences(stored, _comparable(session.contents), stored_summary, summary)
            differences += _changed_optical_weights(session, summary)
    if out is not None:
        session.contents["@replay_of"] = session.path.name
        with session.created_in(out, f"{config.name}-replay" + "-simulated" * session.simulated):
            summary["session"] = str(session.path)
    return summary | {
        "reproduced": None if differences is None else not differences,
        "differences": differences,
    }


def _reconfigured(session: Session, changes: dict[str, object]) -> Config:
    allowed = set()
    if session.kind == "experiment":
        allowed = _ANALYSIS | (_SPLITS if session.config.measures_every_row else set())
    fewer = changes.get("training.repartitions")
    if isinstance(fewer, int) and 0 < fewer < session.config.readout.optical_repartitions:
        changes = {"readout.optical_repartitions": fewer} | changes
    keys = ", ".join(sorted(allowed)) or "nothing"
    why = f"the readings were taken with it. A replay of this session can change {keys}"
    return changed_config(session.config, changes, allowed.__contains__, why)


def _adopt(session: Session, config: Config) -> None:
    before, design = session.config, session.get("decisions/design", Design)
    is_training = make_splits(config, len(design.order))
    if (config.seed, config.training.train_fraction) == (before.seed, before.training.train_fraction):
        is_training = np.concatenate([design.is_training, is_training[len(design.is_training) :]])
    session.config = config
    text = to_yaml(config.model_dump(mode="json"))
    session.put({"decisions/design": replace(design, is_training=is_training), "config": text})


def _comparable(contents: Contents) -> dict[str, Any]:
    return {
        key: value.copy()
        for key, value in contents.items()
        if key.startswith(("results/", "hidden/")) and isinstance(value, np.ndarray)
    }


def _differences(
    stored: dict[str, Any], again: dict[str, Any], summary: Summary, summary_again: Summary
) -> list[str]:
    found = [
        f"/{key}" for key in sorted(stored) if key not in again or not _agree(key, stored[key], again[key])
    ]
    for mode, result in summary.get("results", {}).items():
        if (
            not abs(summary_again["results"].get(mode, {}).get("mean", np.nan) - result["mean"])
            <= _SCORE_TOLERANCE
        ):
            found.append(f"the {mode} score")
    return found


def _changed_optical_weights(session: Session, summary: Summary) -> list[str]:
    """A replay reuses these, but it also trains the first repartition's anew."""
    key = "decisions/optical_weights/weights"
    if session.kind != "experiment" or "optical" not in summary["results"]:
        return []
    return [] if _agree(key, session[key][:1], session["results/for_light/weights"]) else [f"/{key}"]


def _agree(key: str, stored: Any, again: Any) -> bool:
    if stored.shape != again.shape or (np.isnan(stored) != np.isnan(again)).any():
        return False
    stored, again = np.nan_to_num(stored * 1.0), np.nan_to_num(again * 1.0)
    if key.endswith("score"):
        return bool(abs(stored.mean() - again.mean()) <= _SCORE_TOLERANCE)
    differing = np.abs(stored - again) > _TOLERANCE * np.abs(stored).max(initial=0)
    return bool(differing.sum() <= (1e-4 * stored.size if key.endswith("predicted") else 0))
