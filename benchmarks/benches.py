"""labelm with its default settings on other labs' benches, beside a plain script. All is SIMULATED.

--benches is a pattern for their names, or a range of the random ones such as 0-9. The design's benches have
names such as "weak axis", and the others "random 7". --cases is a pattern too: broken, iris, calibrate,
probes or trained. "script" runs the plain script alone. The exit status is 1 if a target is missed.
"""

import math
import re
import sys
import tempfile
import traceback
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from unittest import mock

import joblib
import plain_script
from common import Summary, arguments, plan, row, run
from other_bench import BROKEN, DESIGN_BENCHES, OTHER_COMBS, OtherBench, Properties, random_bench, using
from threadpoolctl import threadpool_limits

from labelm.acquisition import Observer
from labelm.acquisition.opening import FailedCheckError
from labelm.clock import VirtualClock
from labelm.config import load_bench
from labelm.errors import LabelmError
from labelm.learning import baseline
from labelm.lifecycle import Plan, plan_calibration
from labelm.lifecycle.inspection import inspecting
from labelm.procedures.calibration import write_bench_file
from labelm.session import Session, layout

CASES = ("broken", "iris", "calibrate", "probes", "trained")
RANDOM_BENCHES = 50
RANDOM_MISSES_ALLOWED = 2
BENCHES = (
    DESIGN_BENCHES | {f"random {seed}": random_bench(seed) for seed in range(RANDOM_BENCHES)} | OTHER_COMBS
)
NAMED = DESIGN_BENCHES | OTHER_COMBS

_baselines: dict[str, object] = {}


def remembered_baseline(*problem):
    """Returns a baseline's predictions, which are the same on every bench."""
    key = joblib.hash(problem)
    if key not in _baselines:
        _baselines[key] = baseline(*problem)
    return _baselines[key]


def is_noisy(truth: Properties) -> bool:
    """Returns whether it is as noisy as one of the design's three noisy benches."""
    return truth.noise >= 0.01 or truth.daq_step_v >= 20 / 2**12


@dataclass
class Outcome:
    """One case on one bench. It passes if it has no misses."""

    bench: str
    case: str
    score: str = ""
    cost: tuple[str, str, str] = ("", "", "")
    """Settles over those planned, minutes at the bench, and events."""
    misses: list[str] = field(default_factory=list)
    stopped: bool = False

    def require(self, is_met: bool, miss: str) -> None:
        if not is_met:
            self.misses.append(miss)

    def run(self, planned: Plan, folder: Path) -> Summary:
        summary = run(planned, folder)
        self.cost = (
            f"{summary['settles']:,} / {planned.cost.settles:,}",
            f"{summary['bench_seconds'] / 60:.1f}",
            ", ".join(f"{count} {kind}" for kind, count in summary["events"].items()),
        )
        self.require(summary["complete"], "unfinished")
        return summary


class Visit:
    """The cases on one bench. Each is a method that fills in an outcome."""

    def __init__(self, name: str, seed: int, banknote: Path | None, folder: Path) -> None:
        self.name = name
        self.truth = BENCHES[name]
        self.number = list(BENCHES).index(name)
        self.seed = seed
        self.banknote = banknote
        self.folder = folder
        self.bench_file = folder / "bench.yaml"
        self.settings = self.truth.told | {"seed": seed}
        self._outcomes: dict[str, Outcome] = {}

    def outcome(self, case: str) -> Outcome:
        if case not in self._outcomes:
            outcome = Outcome(self.name, case)
            try:
                with using(self.truth, self.number):
                    getattr(self, case)(outcome)
            except Exception as error:  # one bench's stop must not end the others
                outcome.stopped = True
                outcome.misses.append(f"{type(error).__name__}: {' '.join(str(error).split())[:200]}")
                if not isinstance(error, LabelmError):
                    traceback.print_exc()
            self._outcomes[case] = outcome
        return self._outcomes[case]

    @cached_property
    def iris_plan(self) -> Plan:
        return plan("iris", self.settings | {"training.repartitions": 20})

    @cached_property
    def script_accuracy(self) -> float:
        """The plain script's score, on the same parts, in the same room and with the same repartitions."""
        planned = self.iris_plan
        task = planned.rehearsed.task
        bench = OtherBench(self.truth, VirtualClock(), self.number, day=self.seed)
        nodes = plain_script.hidden_layer(bench, task.features, self.seed)
        return plain_script.accuracy(nodes, task.target, planned.inputs[layout.REPARTITIONS].is_training)

    def script(self, outcome: Outcome) -> None:
        outcome.score = f"script {self.script_accuracy:.1%}"

    def broken(self, outcome: Outcome) -> None:
        """Each fault that cannot give a valid measurement must fail a check."""
        for name, fault in BROKEN.items():
            config = load_bench(None, self.settings)
            with using(self.truth, self.number, fault), inspecting(config, Observer(), dry_run=True) as bench:
                try:
                    bench.check()
                except FailedCheckError:
                    continue
            outcome.misses.append(f"{name} passed")
        outcome.score = f"{len(BROKEN) - len(outcome.misses)} of {len(BROKEN)} refused"

    def iris(self, outcome: Outcome) -> None:
        self.script(outcome)
        summary = outcome.run(self.iris_plan, self.folder)
        digital = summary["results"]["digital"]["mean"]
        optical = summary["results"]["optical"]["mean"]
        outcome.score = f"digital {digital:.1%}, optical {optical:.1%}, {outcome.score}"
        outcome.require(summary["settles"] <= 1.2 * self.iris_plan.cost.settles, "over 20 % more settles")
        outcome.require(digital >= self.script_accuracy - 0.015, "over 1.5 points under the script")
        outcome.require(digital >= 0.89 or not is_noisy(self.truth), "under 89 %")

    def calibrate(self, outcome: Outcome) -> None:
        config = load_bench(None, self.settings | {"seed": 1000 + self.seed})  # on another day than the runs
        summary = outcome.run(plan_calibration(config, self.bench_file), self.folder)
        m1_error = summary["model"].get("m1", math.nan) / self.truth.m1 - 1
        m2_error = summary["model"].get("m2", math.nan) / self.truth.m2 - 1
        outcome.score = f"m1 {m1_error:+.1%}, m2 {m2_error:+.1%}, misfit {summary['misfit']:.1%}"
        if not summary["refusal"]:  # as the command does
            write_bench_file(Session.read(Path(summary["session"])), self.bench_file)
        outcome.require(self.bench_file.exists(), f"no bench file: {summary['refusal']!s:.120}")
        outcome.require(abs(m1_error) <= 0.03, "m1 over 3 % off")
        outcome.require(abs(m2_error) <= 0.05, "m2 over 5 % off")
        outcome.require(summary["misfit"] < 0.03, "misfit over 3 %")

    def probes(self, outcome: Outcome) -> None:
        summary = self._banknote_in_light(outcome, self.settings | {"training.acquire": "probe"}, 0.97, 1800)
        outcome.require(summary["bench_seconds"] <= 30 * 60, "over 30 min")

    def trained(self, outcome: Outcome) -> None:
        self.outcome("calibrate")
        outcome.require(self.bench_file.exists(), "calibrate left no bench file")
        if self.bench_file.exists():
            settings = {"bench": str(self.bench_file), "seed": self.seed, "encoding.method": "trained"}
            self._banknote_in_light(outcome, settings, 0.99, 800)

    def _banknote_in_light(self, outcome: Outcome, settings: dict, lowest: float, settles: int) -> Summary:
        planned = plan("banknote", settings | {"readout.modes": "optical"}, self.banknote)
        summary = outcome.run(planned, self.folder)
        accuracy = summary["results"]["optical"]["mean"]
        outcome.score = f"optical {accuracy:.1%}"
        outcome.require(accuracy >= lowest, f"under {lowest:.0%}")
        outcome.require(summary["settles"] <= settles, f"over {settles:,} settles")
        return summary


def outcomes_on(name: str, cases: list[str], seed: int, banknote: Path | None) -> list[Outcome]:
    with ExitStack() as stack:
        stack.enter_context(threadpool_limits(1))
        stack.enter_context(mock.patch("labelm.machine.scoring.baseline", remembered_baseline))
        stack.enter_context(mock.patch("os.fsync"))  # these sessions are thrown away
        visit = Visit(name, seed, banknote, Path(stack.enter_context(tempfile.TemporaryDirectory())))
        return [visit.outcome(case) for case in cases]


def chosen_benches(choice: str) -> list[str]:
    span = re.fullmatch(r"(\d+)-(\d+)", choice)
    if span:
        wanted = [f"random {seed}" for seed in range(int(span[1]), int(span[2]) + 1)]
        return [name for name in wanted if name in BENCHES]
    return [name for name in BENCHES if re.search(choice, name)]


def each_outcome(names: list[str], cases: list[str], options) -> Iterator[Outcome]:
    work = partial(outcomes_on, cases=cases, seed=options.seed, banknote=options.banknote)
    with ProcessPoolExecutor(options.jobs) as pool:
        for outcomes in (pool.map if options.jobs > 1 else map)(work, names):
            yield from outcomes


def main() -> int:
    options = arguments(__doc__, benches=".", cases=".", jobs=1, seed=0)
    names = chosen_benches(options.benches)
    cases = ["script"] if options.cases == "script" else [c for c in CASES if re.search(options.cases, c)]
    if not names or not cases:
        sys.exit(f"Nothing matches. Cases: {', '.join(CASES)}. Benches: {', '.join(BENCHES)}.")

    row("Bench (simulated)", "Case", "Score", "Settles / planned", "Minutes", "Events", "Verdict")
    found = []
    for outcome in each_outcome(names, cases, options):
        verdict = "FAIL: " + "; ".join(outcome.misses) if outcome.misses else "pass"
        row(outcome.bench, outcome.case, outcome.score, *outcome.cost, verdict)
        found.append(outcome)

    print()
    row("Case", "Design's benches passed", "Random benches passed", "Stopped", "Target")
    all_met = True
    for case in cases:
        design = [not each.misses for each in found if each.case == case and each.bench in NAMED]
        drawn = [not each.misses for each in found if each.case == case and each.bench not in NAMED]
        stops = sum(each.stopped for each in found if each.case == case)
        is_met = all(design) and drawn.count(False) <= RANDOM_MISSES_ALLOWED
        all_met = all_met and is_met
        so_far = "met" if len(names) == len(BENCHES) else "open: not every bench was run"
        counts = f"{sum(design)} of {len(design)}", f"{sum(drawn)} of {len(drawn)}"
        row(case, *counts, stops, so_far if is_met else "MISSED")
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
