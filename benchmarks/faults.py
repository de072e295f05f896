"""A population of faults during Banknote with probes, on another lab's bench. All is SIMULATED.

Each cause of drift jumps up or down, at every 20th settle of the run, and for each of several lengths. A run
passes if it scores within 2 points of the one with no fault. --sample takes so many of them, drawn by --seed.
--bench is "still", or a name in benches.py, and --scale multiplies the jumps. The exit status is 1 if any run
misses.
"""

import math
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from itertools import product
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np
from benches import BENCHES, remembered_baseline
from common import Summary, arguments, plan, row, run
from other_bench import NO_FAULT, Fault, OtherBench, Properties, using

from labelm.errors import LabelmError
from labelm.lifecycle import Plan
from labelm.session import Session

JUMPS = {
    "the RF level, 0.3 dB": {"pm1_db": 0.3, "pm2_db": 0.3},
    "PM1, 0.3 dB": {"pm1_db": 0.3},
    "PM2, 0.3 dB": {"pm2_db": 0.3},
    "θ, 0.2 rad": {"theta_rad": 0.2},
    "the laser, 2 GHz": {"laser_ghz": 2.0},
}
LENGTHS = (20, 60, 180, math.inf)
STILL = Properties(room=0.0)
ALLOWED_LOSS = 0.02


class Episode(NamedTuple):
    """One jump, from a settle on and for so many."""

    jump: str
    sign: int
    first: int
    length: float
    scale: float = 1.0

    def __call__(self, bench: OtherBench) -> Fault:
        if not self.first <= bench.settles < self.first + self.length:
            return NO_FAULT
        return Fault(**{cause: self.sign * self.scale * size for cause, size in JUMPS[self.jump].items()})


def population(settles: int, sample: int = 0, seed: int = 0) -> list[Episode]:
    """Returns the episodes for a run of this length: all, or a sample."""
    episodes = [Episode(*each) for each in product(JUMPS, (1, -1), range(20, settles, 20), LENGTHS)]
    drawn = np.random.default_rng(seed).permutation(len(episodes))[: sample or None]
    return [episodes[number] for number in sorted(drawn)]


def banknote(truth: Properties, file: Path | None, mode: str = "optical") -> Plan:
    return plan("banknote", truth.told | {"training.acquire": "probe", "readout.modes": mode}, file)


@contextmanager
def quickly() -> Iterator[None]:
    """The baselines are the same in every run, and the sessions need no file."""
    with (
        mock.patch("labelm.machine.scoring.baseline", remembered_baseline),
        mock.patch.object(Session, "writing", nullcontext),
    ):
        yield


def outcome(planned: Plan, truth: Properties, episode: Episode | None = None) -> tuple[float, int]:
    """Returns the run's accuracy and its settles. A run that stops scores 0."""
    try:
        with using(truth, fault=episode or NO_FAULT), quickly():
            summary: Summary = run(planned)
    except LabelmError as error:
        print(episode, error, file=sys.stderr)
        return 0.0, 0
    (result,) = summary["results"].values()
    return result["mean"], summary["settles"]


def main() -> int:
    options = arguments(__doc__, bench="still", mode="optical", sample=0, seed=0, scale=1.0)
    truth = STILL if options.bench == "still" else BENCHES[options.bench]
    planned = banknote(truth, options.banknote, options.mode)
    clean, clean_settles = outcome(planned, truth)
    print(f"With no fault: {clean:.1%} in {clean_settles:,} settles")

    by_jump = defaultdict(list)
    for episode in population(clean_settles, options.sample, options.seed):
        accuracy, settles = outcome(planned, truth, episode._replace(scale=options.scale))
        by_jump[episode.jump].append((accuracy, settles))
        if accuracy < clean - ALLOWED_LOSS:
            print(f"{episode}: {accuracy:.1%}", flush=True)

    row("Jump (simulated)", "Runs", "Missed", "Mean", "Worst", "Settles", "Most")
    misses = 0
    for jump, outcomes in by_jump.items():
        accuracies, settles = np.transpose(outcomes)
        missed = int((accuracies < clean - ALLOWED_LOSS).sum())
        scores = f"{accuracies.mean():.1%}", f"{accuracies.min():.1%}"
        row(jump, len(outcomes), missed, *scores, f"{settles.mean():,.0f}", f"{settles.max():,.0f}")
        misses += missed
    return int(misses > 0)


if __name__ == "__main__":
    sys.exit(main())
