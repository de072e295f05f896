"""Scores and settles in an ordinary room: from cold, uncalibrated, with default settings. All is SIMULATED.

Each room has its own period, phases and ripple, and the run's belief about the bench is wrong in its own way.
With `--vary seed`, it also has its own rows and repartition. `--without` leaves out remedies against drift,
one at a time, and takes a pattern for their names.
"""

import re
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from itertools import count, product
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np
from common import Summary, arguments, first_day, plan, row, run

from labelm.acquisition.controller import Controller
from labelm.acquisition.outliers import OutlierTest
from labelm.acquisition.state import BenchState
from labelm.errors import LabelmError
from labelm.experiment.hidden_layer import NodeReader, Trainer
from labelm.lifecycle import plan_new_rows
from labelm.session import Session, layout
from labelm.twins import Light
from labelm.wording import score_text

ORDINARY = {"model.room": "ordinary"}
TWICE = {
    "temperature_swing_k": 1.0,
    "temperature_trend_k_per_hour": 0.6,
    "warm_up_db": 0.2,
    "light_walk": 0.006,
}
TWICE |= {"dispersion_rad": -0.003, "phase_ripple_rad": 0.08, "residual_am": 0.02, "epsilon2": 0.03}
TWICE |= {"photodiode_droop": 0.01, "laser_hops_per_hour": 0.2}
ROOMS = {
    "still": {},
    "ordinary": ORDINARY,
    "twice as bad": ORDINARY | {f"twin.{key}": value for key, value in TWICE.items()},
    "four times": ORDINARY | {f"twin.{key}": 2 * value for key, value in TWICE.items()},
}
IN_LIGHT = {"training.acquire": "probe", "readout.modes": "optical"}
NLC = IN_LIGHT | {"task.rows": 5000, "encoding.repeat": 2}
EVERY_ROW = {"readout.modes": "digital", "task.rows": 1500, "training.repartitions": 5}
BOTH = {"training.repartitions": 20, "readout.optical_repartitions": 5}


class Fault(NamedTuple):
    """Something that befalls the bench, from one read on and for some reads."""

    first: int = 0
    reads: int = 10**9
    drift: tuple[float, ...] = (0, 0, 0, 0)
    brightness: float = 1.0
    stray_light_a_read: float = 0.0
    """As a share of the laser's power, of which the full comb is a tenth."""


NO_FAULT = Fault()
LOW_RF = (-0.3, -0.3, 0, 0)
CASES = {
    "banknote": ("banknote", IN_LIGHT, NO_FAULT),
    "nlc": ("nlc", NLC, NO_FAULT),
    "nlc, every row measured": ("nlc", EVERY_ROW, NO_FAULT),
    "nlc, no trim": ("nlc", NLC | {"rf.trim_db": 0}, NO_FAULT),
    "iris": ("iris", BOTH, NO_FAULT),
    "wine": ("wine", BOTH, NO_FAULT),
    "predict, 3 K colder": ("banknote", IN_LIGHT, NO_FAULT),
    "banknote, RF 0.3 dB low for 100 s": ("banknote", IN_LIGHT, Fault(900, 192, LOW_RF)),
    "banknote, RF 0.3 dB low for 20 s": ("banknote", IN_LIGHT, Fault(900, 38, LOW_RF)),
    "banknote, light at 76 % for 160 reads": ("banknote", IN_LIGHT, Fault(300, 160, brightness=0.76)),
    "nlc, laser hops 2 GHz": ("nlc", NLC, Fault(3500, drift=(0, 0, 0, 2))),
    "nlc, RF 0.04 dB up": ("nlc", NLC, Fault(3500, drift=(0.04, 0.04, 0, 0))),
    "nlc, light at 76 % for 20 reads": ("nlc", NLC, Fault(3500, 20, brightness=0.76)),
    "nlc, dark level creeps by 1 %": ("nlc", NLC, Fault(stray_light_a_read=2.5e-7)),
}


def never_changing(field: str):
    """Returns a patch that keeps one part of the controller's correction at zero."""
    correction = Controller.correction
    return mock.patch.object(Controller, "correction", lambda *its: correction(*its)._replace(**{field: 0.0}))


def none_suspect(test, name, shares, expected, **_):
    return np.zeros(len(shares), bool)


# The first is no patch. Each of the others takes one remedy away.
WITHOUT = {
    "nothing": nullcontext(),
    "the trim": never_changing("trim_db"),
    "the phase ramp": never_changing("turn_rad"),
    "following the laser": never_changing("follow_ghz"),
    "tracking the dark": mock.patch.object(BenchState, "dark", property(lambda state: state.reference.dark)),
    "the test of each reading": mock.patch.object(OutlierTest, "suspects", none_suspect),
    "carrying rows": mock.patch.object(NodeReader, "carried", lambda _, rows, *__: rows.power),
    "retraining": mock.patch.object(Trainer, "moved", lambda trainer, _: trainer),
}


@contextmanager
def disturbed(fault: Fault) -> Iterator[None]:
    power = Light.power
    reads = count()

    def during(light: Light) -> np.ndarray:
        read = next(reads)
        is_on = fault.first <= read < fault.first + fault.reads
        light.room.nudge = np.array(fault.drift) * is_on
        light.room.brightness = fault.brightness if is_on else 1
        return power(light) + read * fault.stray_light_a_read

    with mock.patch.object(Light, "power", during):
        yield


def predicted(trained: Summary, folder: Path, room: Mapping[str, object]) -> Summary:
    """400 of the rows that it was not trained on."""
    session = Session.read(Path(trained["session"]))
    rows, task = np.flatnonzero(~session.get(layout.REPARTITIONS).is_training[0])[:400], session.task
    np.savetxt(folder / "new.csv", np.column_stack([task.features, task.target])[rows], "%.9g", ",")
    colder = {"model.temperature_offset_k": -3 * (2 * room.get("twin.temperature_swing_k", 0.5))}
    return run(plan_new_rows(session.path, folder / "new.csv", colder, dry_run=True), folder)


def output_error(summary: Summary) -> float:
    """Returns the r.m.s. error of NLC's outputs. It is a far steadier figure than a count of a few errors."""
    session = Session.read(Path(summary["session"]))
    (readout,) = summary["results"]
    outputs = session.contents[f"results/{readout}/outputs"].ravel()
    return float(np.sqrt(np.nanmean((outputs - session.task.target) ** 2)))


def summary_of(case: str, room: Mapping[str, object], seed: int) -> Summary:
    task, settings, fault = CASES[case]
    planned = plan(task, {**settings, **room, **first_day(seed), options.vary: seed}, options.banknote)
    with tempfile.TemporaryDirectory() as folder, disturbed(fault):
        summary = run(planned, Path(folder))
        if case.startswith("predict"):
            return predicted(summary, Path(folder), room)
        return summary | ({"output_error": output_error(summary)} if task == "nlc" else {})


def print_rows(case: str, where: str, remedy: str) -> None:
    found = []
    for seed in range(options.rooms):
        try:
            with WITHOUT[remedy]:
                found.append(summary_of(case, ROOMS[where], seed))
        except LabelmError as error:
            print(error)
    settles = [each["settles"] for each in found]
    cost = f"{np.mean(settles):,.0f}", f"{max(settles, default=0):,}", options.rooms - len(found)
    for mode, result in found[0]["results"].items() if found else ():
        metric = result["metric"]
        scores = [each["results"][mode]["mean"] for each in found]
        worst = min(scores) if metric == "accuracy" else max(scores)
        texts = score_text(metric, np.mean(scores)), score_text(metric, worst)
        same_rows = [each["results"][mode].get("same_rows", {}) for each in found]
        rivals = [
            score_text(metric, np.mean([each[name] for each in same_rows])) if name in same_rows[0] else ""
            for name in ("linear", "svm")
        ]
        errors = [each["output_error"] for each in found if "output_error" in each]
        row(
            f"{case}, {mode}",
            where,
            remedy,
            *texts,
            f"{np.mean(errors):.4f}" if errors else "",
            *cost,
            *rivals,
        )


options = arguments(
    __doc__,
    rooms=10,
    cases=".",
    vary="model.ripple_seed",
    where="still,ordinary,twice as bad",
    without="nothing",
)
row(
    "Case (simulated)",
    "Room",
    "Without",
    "Score",
    "Worst",
    "R.m.s. error",
    "Settles",
    "Most",
    "Stopped",
    "Linear",
    "SVM",
)
for case, where, remedy in product(CASES, options.where.split(","), WITHOUT):
    if re.search(options.cases, case) and re.search(options.without, remedy):
        print_rows(case, where, remedy)
