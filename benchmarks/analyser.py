"""Settles, bench time and scores with a spectrum analyser, beside photodiodes. All is EMULATED or SIMULATED.

The room is an ordinary one, and each seed has its own room, rows and repartitions. The emulator does not
wait: its room's clock goes by the reads. So the hours are counted from the log, at 0.5 s for a settle,
--sweep_ms for a sweep and 20 ms for the photodiodes, with no time for an upload. The default of 600 ms is a
guess, since no source gives a sweep's time. --where twins leaves out the drivers.
"""

import re
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from common import Summary, arguments, plan, row, run

from labelm.config import load_bench
from labelm.emulator import Emulator
from labelm.lifecycle import plan_calibration
from labelm.session import Detector, Session
from labelm.wording import score_text

options = arguments(__doc__, seeds=3, cases="iris", benches=".", where="emulator", sweep_ms=600)

SETTLE_S = 0.5
SWEEP_S = options.sweep_ms / 1000
READING_S = 0.02

ANALYSER = {"spectrometer": {"port": 3, "sweep_s": SWEEP_S}}
BENCHES = {
    "an analyser and photodiodes": ANALYSER,
    "an analyser alone": {"spectrometer": {"sweep_s": SWEEP_S}, "readout_filter": {"driver": "none"}},
    "two photodiodes": {},
    "one photodiode": {"readout_filter.ports": [1]},
}
DIGITAL = {"readout.modes": "digital"}
RANDOM_MASKS = {"encoding.method": "random", "encoding.masks": 8, "training.repartitions": 5}
# Each case has its task and settings. A calibration has no task.
CASES = {
    "iris": ("iris", {}),
    "nlc": ("nlc", DIGITAL),
    "digits": ("digits", DIGITAL | RANDOM_MASKS),
    "calibration": (None, {}),
}


@contextmanager
def bench_of(name: str, seed: int) -> Iterator[dict[str, object]]:
    """Gives the settings that a user of this bench would have."""
    settings = BENCHES[name] | {"twin.room": "ordinary"}
    if options.where == "twins":
        yield {f"bench.{key}": value for key, value in settings.items()}
        return
    no_waits = {f"{role}.settle_ms": 0 for role in ("input_filter", "readout_filter")}
    bench = load_bench(None, settings | no_waits).bench
    with Emulator(bench, timeout_s=20, seed=seed, seconds_per_read=SETTLE_S + READING_S) as emulator:
        yield {"bench": emulator.bench}


def counted_hours(summary: Summary) -> float:
    """Returns what the session's steps take at the bench. Steps that share a sweep have one settle in all."""
    steps = Session.read(Path(summary["session"])).log.steps
    reading_s = np.where(steps["detector"] == Detector.ANALYSER, SWEEP_S, READING_S)
    return float((steps["settles"] * (SETTLE_S + steps["readings"] * reading_s)).sum() / 3600)


def measured(case: str, name: str, seed: int) -> tuple[Summary, float]:
    """Returns a run's summary and its hours. Twins keep the time themselves."""
    task, settings = CASES[case]
    with bench_of(name, seed) as bench, tempfile.TemporaryDirectory() as folder:
        settings = settings | bench | {"seed": seed}
        planned = plan(task, settings) if task else plan_calibration(load_bench(None, settings), Path())
        summary = run(planned, Path(folder))
        hours = summary["bench_seconds"] / 3600 if options.where == "twins" else counted_hours(summary)
        return summary, hours


def scores(summaries: list[Summary]) -> str:
    """Returns each readout's mean over the seeds, and each seed's own score."""
    texts = []
    for mode, first in summaries[0].get("results", {}).items():
        values = [summary["results"][mode]["mean"] for summary in summaries]
        each = ", ".join(score_text(first["metric"], value) for value in values)
        texts.append(f"{mode} {score_text(first['metric'], np.mean(values))} ({each})")
    return "; ".join(texts)


row("Case", "Bench", "Where", "Settles", "Most", "Hours", "Most", "Scores", "CPU s a run")
for case in (case for case in CASES if re.search(options.cases, case)):
    for name in (name for name in BENCHES if re.search(options.benches, name)):
        start_s = time.process_time()
        summaries, hours = zip(*(measured(case, name, seed) for seed in range(options.seeds)), strict=True)
        settles = [summary["settles"] for summary in summaries]
        row(
            case,
            name,
            options.where,
            f"{np.mean(settles):,.0f}",
            f"{max(settles):,}",
            f"{np.mean(hours):.3f}",
            f"{max(hours):.3f}",
            scores(list(summaries)),
            f"{(time.process_time() - start_s) / options.seeds:.0f}",
        )
