"""Whether a replay gave the results that its session had stored."""

import math
import re
from importlib.metadata import version
from typing import Any

import numpy as np

from labelm.results import Findings, OlderRelease, Summary
from labelm.session import Session, Status, layout
from labelm.wording import BASELINE_NAMES

# Another machine rounds otherwise, and another scikit-learn may put a borderline row elsewhere.
_TOLERANCE = 1e-5
_SCORE_TOLERANCE = 1e-3
_FIT_TOLERANCE = 1e-2
_SHARE_OF_BORDERLINE_ROWS = 1e-4


def results_in(session: Session) -> dict[str, Any]:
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


def differing(stored: dict[Any, Any], again: dict[Any, Any]) -> list[str]:
    """Returns the name of each stored result that is missing or different the second time."""
    return [name for name in stored if name not in again or not _agree(name, stored[name], again[name])]


def changed_optical_weights(session: Session, summary: Summary) -> list[str]:
    """Returns the path of the weights that were put in light, if a replay has just trained other ones."""
    was_mended = (session.log.steps["status"] == Status.DAMAGED).any()  # and so has a row that they never saw
    if was_mended or layout.FOR_LIGHT not in session or "optical" not in summary.results:
        return []
    if _is_older(session.get(layout.SOFTWARE).get("labelm")):  # which trained them in its own way
        return []
    used = session.get(layout.OPTICAL_WEIGHTS).weights[:1]
    trained_again = session.get(layout.FOR_LIGHT).weights[:1]
    name = f"/{layout.OPTICAL_WEIGHTS.path}/weights"
    return differing({name: used}, {name: trained_again})


def from_an_older_release(session: Session, stored: Summary) -> OlderRelease | None:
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
        return list(stored) == list(again) and not differing(stored, again)
    if isinstance(stored, list) and isinstance(again, list):
        return len(stored) == len(again) and not differing(dict(enumerate(stored)), dict(enumerate(again)))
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
