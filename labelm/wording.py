"""Figures in words, alike in the terminal and in reports."""

from __future__ import annotations

import json
import re
import shlex
import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:  # `labelm list` needs no pydantic
    from labelm.results import CapacityResult, Findings, Result, Summary, Versus

SIMULATED = "SIMULATED: no real light was measured."
RECORDED_ELSEWHERE = "RECORDED ELSEWHERE: labelm has scored these nodes, and has not measured them."
METRIC_NAMES = {
    "accuracy": "accuracy",
    "symbol_error_rate": "symbol error rate",
    "nrmse": "NRMSE",
    "capacity": "capacity",
}
BASELINE_NAMES = {
    "digital": "digital",
    "linear": "best linear rule",
    "same_rule": "same rule without optics",
    "no_mixing": "same rule without mixing",
    "network": "digital network",
    "svm": "SVM",
    "majority": "commonest class",
    "mean": "training mean",
    "last_value": "last value",
}
_STOPS = {
    # By a summary's `stopped_by`, or else its `state`. None quotes an instrument, so all may leave the lab.
    "running": "is still running",
    "killed": "ended without warning: it was killed, or the PC went down",
    "interrupted": "was interrupted",
    "light_lost": "stopped because the light was lost",
    "rf_lost": "stopped because the comb was lost, as when the RF goes off",
    "unsteady": "stopped because the light kept changing",
    "instrument": "stopped because an instrument failed",
    "check": "stopped because the bench failed a check",
    "disk": "stopped because its file could not be written",
    "own_code": "stopped because of an error in the lab's own code",
    "other": "stopped with an error",
}
_UNEVEN = 0.02  # a balanced accuracy that differs more from the plain one belongs in the headline
_MOST_LISTED_OUTPUTS = 6  # they fit on one line
_RETURNED_LETTERS_SHOWN = 1000  # about a dozen lines of a terminal


class Headline(NamedTuple):
    """One result in words, wherever it is shown."""

    label: str
    value: str
    details: Sequence[str] = ()
    verdict: str = ""
    """What the value means."""
    caveat: str = ""
    """What must stand beside the value, lest it mislead."""

    @property
    def with_caveat(self) -> str:
        """The value, and any caveat after it."""
        return f"{self.value} ({self.caveat})" if self.caveat else self.value

    @property
    def lines(self) -> list[str]:
        """The details, and then any verdict."""
        return [*self.details, self.verdict] if self.verdict else list(self.details)


def headlines(found: Findings, doubt: str = "") -> list[Headline]:
    """Returns each score beside its baselines, and any capacity. A `doubt` is a further caveat for each."""
    shown = [score_headline(name, result) for name, result in found.results.items()]
    if found.capacity:
        total = f"{found.capacity.total:.1f} of at most {found.capacity.nodes}"
        shown.append(Headline("capacity", total, _capacity_lines(found.capacity)))
    doubts = [
        doubt,
        "may include rows that it was trained on" if found.trained_in else "",
        "stored before the damage" if found.results_predate_damage else "",
    ]
    return [each._replace(caveat="; ".join(filter(None, [*doubts, each.caveat]))) for each in shown]


def score_headline(name: str, result: Result) -> Headline:
    """Returns the score of this name, with what it rests on."""
    details = [_evidence_text(result)]
    if result.rivals:
        details.append(f"on the same rows: {rivals_text(result)}")
    *differences, verdict = verdict_lines(result) or [""]
    label = f"{name} {METRIC_NAMES[result.metric]}"
    value = score_text(result.metric, result.mean)
    return Headline(label, value, details + differences, verdict, caveat_text(result))


def findings_lines(found: Findings) -> list[tuple[str, bool]]:
    """Returns all that was found as indented lines of text, each with whether it is a headline."""
    lines = []
    for headline in headlines(found):
        lines.append((f"  {headline.label}: {headline.with_caveat}", True))
        lines += [(f"      {line}", False) for line in headline.lines]
    lines += [(f"  {finding}", False) for finding in found.findings]
    if found.returned is not None:
        lines.append((f"  returned: {returned_text(found.returned)}", True))
    return lines


def banners(summary: Summary) -> list[str]:
    """Returns what must be known before any result: why it is not complete, and where its light came from."""
    shown = [] if summary.complete else [stop_text(summary)]
    if summary.recorded_elsewhere:
        shown.append(RECORDED_ELSEWHERE)
    return [*shown, SIMULATED] if summary.simulated else shown


def stop_text(summary: Summary) -> str:
    """Returns why a session is not complete, and what any scores of it rest on."""
    text = f"PARTIAL: this session {_STOPS.get(summary.stopped_by or summary.state, 'is not finished')}."
    rests_on = "rest on the rows measured so far"
    if summary.state == "damaged":
        text = "DAMAGED: a part of this session's file does not match its checksum."
        is_older = summary.results_predate_damage
        rests_on = "were stored before the damage" if is_older else "rest on the readings that are intact"
    return f"{text} Its results {rests_on}." if summary.scores else text


def cost_text(summary: Summary) -> str:
    """Returns a session's settles and its time at the bench."""
    clock = "simulated bench time" if summary.simulated else "bench time"
    return f"{counted(summary.settles, 'settle')}, {duration_text(summary.bench_seconds)} of {clock}"


def size_text(summary: Summary) -> str:
    """Returns the numbers of a session's rows and features, and of any nodes that were recorded elsewhere."""
    sizes = {"row": summary.rows, "feature": len(summary.features), "node": summary.recorded_nodes}
    return ", ".join(counted(count, noun) for noun, count in sizes.items() if count)


def node_names(lines: Iterable[int], masks: Iterable[int]) -> list[str]:
    """Returns the names of a hidden layer's columns. One mask needs no mention."""
    pairs = list(zip(masks, lines, strict=True))
    are_several = any(mask for mask, _ in pairs)
    return [f"mask{mask}_line{line:+d}" if are_several else f"line{line:+d}" for mask, line in pairs]


def value_text(value: object, digits: int = 12) -> str:
    """Returns a value as it would be typed in a config, with a number rounded to so many digits."""
    if isinstance(value, float):
        return f"{value:z.{digits}g}"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def counted(count: int, noun: str, plural: str = "") -> str:
    """Returns a count with its noun, such as "1 row" or "2,000 rows". Give any `plural` that is irregular."""
    return f"1 {noun}" if count == 1 else f"{count:,} {plural or noun + 's'}"


def signed_text(value: float, decimals: int) -> str:
    """Returns a change with its sign. One that rounds to zero has none."""
    return f"{value:+.{decimals}f}" if round(value, decimals) else f"{0:.{decimals}f}"


def marks_text(*, simulated: bool, state: str = "complete", recorded_elsewhere: bool = False) -> str:
    """Returns what must follow a name or a title, such as " (SIMULATED, PARTIAL)"."""
    marks = ["SIMULATED"] if simulated else []
    if recorded_elsewhere:
        marks.append("recorded elsewhere")
    if state != "complete":
        marks.append(state.upper() if state in ("damaged", "refused") else "PARTIAL")
    return f" ({', '.join(marks)})" if marks else ""


def state_text(summary: Summary) -> str:
    """Returns a session's state as the list gives it. A calibration that ran to its end may be refused."""
    if summary.complete:
        return "refused" if summary.refusal else "complete"
    return summary.state or "partial"


def summary_marks(summary: Summary) -> str:
    """Returns the `marks_text` of a session."""
    elsewhere = summary.recorded_elsewhere
    return marks_text(simulated=summary.simulated, state=state_text(summary), recorded_elsewhere=elsewhere)


def score_text(metric: str, value: float) -> str:
    """Returns an accuracy in per cent, and any other score to three digits."""
    return f"{100 * value:.1f} %" if metric == "accuracy" else f"{value:.3g}"


def duration_text(seconds: float) -> str:
    """Returns a duration in seconds, in minutes or in hours, whichever keeps its number under 100."""
    if seconds < 100:
        return f"{seconds:.0f} s"
    minutes = round(seconds / 60)
    return f"{minutes} min" if minutes < 100 else f"{minutes // 60} h {minutes % 60:02d} min"


def bench_time_text(seconds: float, includes_uploads: bool) -> str:
    """Returns a planned duration, and whether the filters' uploads are part of it."""
    uploads = "uploads included" if includes_uploads else "plus upload time, which `labelm check` measures"
    return f"{duration_text(seconds)} at the bench, {uploads}"


def caveat_text(result: Result) -> str:
    """Returns what belongs in the headline of a summary's result, lest it mislead. Often nothing."""
    caveats = [_doubt_text(result)]
    digital = result.same_rows.get("digital")
    if digital is not None:  # its own headline is mostly of other rows
        caveats.append(f"digital {score_text(result.metric, digital)} on the same rows")
    return "; ".join(filter(None, caveats))


def _doubt_text(result: Result) -> str:
    if result.metric == "nrmse":
        highest = result.interval[1]
        verdict = "no better than" if result.mean >= 1 else "not shown to beat"
        return f"{verdict} the target's mean" if highest >= 1 else ""
    balanced = result.balanced_accuracy
    if balanced is None or result.balanced_interval is None or result.chance is None:
        return ""
    text = f"balanced accuracy {score_text('accuracy', balanced)}"
    if result.chance == 1:
        return "only one class was tested"
    if result.balanced_interval[0] <= result.chance:
        return f"{text}, not shown to beat chance"
    return text if abs(balanced - result.mean) > _UNEVEN else ""


def rival_text(result: Result, name: str) -> str:
    """Returns one baseline's score on the same test rows."""
    rows = result.baseline_rows.get(name)
    fewer = f" (trained on only {rows:,} rows)" if rows else ""
    return score_text(result.metric, result.same_rows[name]) + fewer


def rivals_text(result: Result) -> str:
    """Returns each baseline's name and score on the same test rows."""
    rivals = result.rivals
    return ", ".join(
        f"{text} {rival_text(result, name)}" for name, text in BASELINE_NAMES.items() if name in rivals
    )


def verdict_lines(result: Result) -> list[str]:
    """Returns a line of paired differences, and the verdict. A prediction's result has neither."""
    versus = result.versus_linear
    if not versus:
        return []
    metric = result.metric
    differences = f"difference from the best linear rule: {_difference_text(metric, versus)}"
    if result.versus_no_mixing and result.versus_no_mixing.is_new:
        unmixed = _difference_text(metric, result.versus_no_mixing)
        differences += f". From the {BASELINE_NAMES['no_mixing']}: {unmixed}"
    verdict = versus.verdict
    if versus.lead(metric) > 0 and not result.versus_no_mixing:
        verdict += " There is no control without mixing, so the gain may be the computer's."
    return [differences, verdict]


def _difference_text(metric: str, versus: Versus) -> str:
    values = (versus.difference, *versus.interval)
    is_accuracy = metric == "accuracy"
    difference, low, high = (signed_text(100 * its, 1) if is_accuracy else f"{its:+z.2g}" for its in values)
    unit = " points" if is_accuracy else ""
    return f"{difference}{unit}; 95 % confidence interval {low} to {high}"


def _evidence_text(result: Result) -> str:
    """Returns what a score from a summary's `results` rests on."""
    metric = result.metric
    repartitions = result.repartitions
    low, high = (score_text(metric, bound) for bound in result.interval)
    interval = f"95 % confidence interval {low} to {high}"
    rows = counted(result.test_rows, "test row")
    independent = result.independent_rows or result.test_rows
    if independent < result.test_rows:
        rows += f" (worth {independent} independent)"
    if repartitions > 1:
        rows += f" in {repartitions} repartitions (spread {score_text(metric, result.std)})"
    if result.outputs:
        return f"{_outputs_text(result)}; {rows}; {interval}"
    if metric != "symbol_error_rate":
        return f"{rows}; {interval}"
    if not result.errors:
        interval = f"upper bound {high} (95 % interval)"
    errors = counted(result.errors or 0, "error")
    return f"{errors} in {counted(result.predictions, 'symbol')}; {rows}; {interval}"


def _capacity_lines(capacity: CapacityResult) -> list[str]:
    """Returns the other figures of a summary's `capacity`."""
    degrees = [
        f"degree {degree}: {part:.1f} ({100 * part / capacity.total:.0f} %)"
        for degree, part in enumerate(capacity.by_degree, 1)
        if part
    ]
    targets = f"{capacity.targets_counted} of {capacity.targets} targets"
    lines = [", ".join(degrees)] if degrees else []
    lines.append(f"{targets} up to degree {len(capacity.by_degree)} are recovered beyond chance")
    if capacity.consistency is None:  # a model has no noise
        return [*lines, f"the hidden layer has rank {capacity.components}"]
    repeated = f"{capacity.repeated_rows} rows that were read twice"
    return [
        *lines,
        f"principal components above the noise: {capacity.components}",
        f"consistency {capacity.consistency:.5f}, on {repeated} (1 is exact agreement)",
    ]


def _outputs_text(result: Result) -> str:
    """Returns the scores of several outputs: each one's, or their range if they are many."""
    scores = {name: output.mean for name, output in result.outputs.items()}
    metric = result.metric
    if len(scores) > _MOST_LISTED_OUTPUTS:
        best = score_text(metric, min(scores.values()))
        worst = score_text(metric, max(scores.values()))
        return f"mean of {len(scores)} outputs, from {best} to {worst}"
    return "mean of " + ", ".join(f"{name} {score_text(metric, score)}" for name, score in scores.items())


def returned_text(returned: object) -> str:
    """Returns what a procedure returned, as JSON. A long one is cut short."""
    text = json.dumps(returned, ensure_ascii=False)
    if len(text) > _RETURNED_LETTERS_SHOWN:
        return f"{text[:_RETURNED_LETTERS_SHOWN]}… (--json gives all of it)"
    return text


OWN_PHASES = {"reference": "references"} | dict.fromkeys(
    ("dark", "settling", "check", "survey", "recheck"), "checks"
)
"""The steps that the bench takes of its own accord, and what users see them as."""


PHASE_PURPOSES = {
    "hidden": "reading the nodes",
    "optical": "test rows through the optical weights",
    "optical constants": "training rows through the optical weights, to scale their outputs",
    "response": "measuring the readout filter's losses",
    "model check": "comparing the bench with its model",
    "repeated rows": "test rows a second time, to find the noise",
    "proof": "a few training rows again, to see if the bench has changed",
    "retraining": "training rows again, since the bench has changed",
    "references": "measuring the drift",
    "checks": "dark levels, noise and wiring",
}
"""What the steps of a phase are for, by its `phase_name`."""


def phase_name(phase: str) -> str:
    """Returns a phase as users see it. The machine's own phases lose the number of their repartition."""
    name = re.sub(r"^(hidden|optical|anchor|retraining|proof|response) [\d.-]+$", r"\1", phase)
    return (OWN_PHASES | {"anchor": "optical constants"}).get(name, name)


def command_line(*words: str) -> str:
    """Returns a command to paste into this system's shell: on Windows, cmd.exe or PowerShell."""
    if sys.platform != "win32":
        return shlex.join(words)
    return " ".join(word if re.fullmatch(r"[\w.:\\/+~-]+", word) else f'"{word}"' for word in words)


def scores_text(summary: Findings, doubt: str = "") -> str:
    """Returns the headlines of a summary on one line."""
    return ", ".join(f"{each.label} {each.with_caveat}" for each in headlines(summary, doubt))
