"""A config made ready to run: its rows, its design, and what it will cost. No instrument is touched."""

import math
from dataclasses import dataclass

import numpy as np

from labelm import limits
from labelm.arrays import Floats, Ints
from labelm.config import Config
from labelm.errors import InputError
from labelm.experiment.design import Design, make_design
from labelm.experiment.hidden_layer import Notches, hidden_steps
from labelm.experiment.optical import ANCHORS, optical_steps
from labelm.experiment.response import response_steps
from labelm.learning import Goal
from labelm.learning.rules import check_rule
from labelm.measuring import Cost, Measurement, Sentinel, cost_of
from labelm.optics import Encoding, Filter
from labelm.session import Session, flatten, task_contents
from labelm.tasks import Task


@dataclass(frozen=True, eq=False)
class Plan:
    config: Config
    task: Task
    design: Design
    cost: Cost

    def new_session(self, *, dry_run: bool) -> Session:
        bench = self.config.bench
        contents = task_contents(self.task, self.design.nodes) | self.cost.empty_log(bench)
        contents |= flatten("decisions", {"design": self.design, "sentinel": Sentinel.of(bench.modulation)})
        return Session.new("experiment", self.config, contents, dry_run=dry_run)


def make_plan(config: Config, task: Task) -> Plan:
    check_rule(config.training.rule, Goal.of(task))
    _refuse_too_long(config, task)
    design = make_design(config, task)
    return Plan(config, task, design, _cost(config, task, design))


def light_batches(
    encoding: Encoding, notches: Notches, scaled: Floats, outputs: int, anchors: int, rows: list[Ints]
) -> list[list[Measurement]]:
    """The optical readout's steps, with stand-ins for the weights and rows that training will choose."""
    rng = np.random.default_rng(0)
    features = scaled.shape[1]
    batches = [response_steps(encoding, notches, rng.random((len(notches.filters), features)))]
    for its in rows:
        filters = [Filter.passing(1, share) for share in rng.random(outputs)]
        batches.append(
            optical_steps(encoding, 0, filters, rng.random((outputs, anchors, features)), scaled, its)
        )
    return batches


def _cost(config: Config, task: Task, design: Design) -> Cost:
    encoding, scaled = design.encoding(config), design.scaling.apply(task.features)
    notches = Notches(design.nodes, config.bench.readout_filter.ports)
    training = design.is_training[0]
    wanted = training | ("digital" in config.readout.modes)
    rows = (
        [design.probes, design.in_order(wanted & ~training)]
        if len(design.probes)
        else [design.in_order(wanted)]
    )
    batches = [hidden_steps(encoding, notches, scaled, its) for its in rows]
    if config.optical_repartitions:
        tests = [design.in_order(~its) for its in design.is_training[: config.optical_repartitions]]
        anchors = min(ANCHORS, int(training.sum()))
        batches += light_batches(encoding, notches, scaled, Goal.of(task).outputs, anchors, tests)
    return cost_of(config.bench, batches)


def _refuse_too_long(config: Config, task: Task) -> None:
    rows, fraction = len(task.target), config.training.train_fraction
    hidden_rows = rows * (
        fraction * (config.training.acquire == "all") + (1 - fraction) * ("digital" in config.readout.modes)
    )
    steps = hidden_rows * math.ceil(config.readout.nodes / len(config.bench.readout_filter.ports))
    steps += config.optical_repartitions * Goal.of(task).outputs * (rows * (1 - fraction) + ANCHORS)
    if steps > limits.RUN_STEPS:
        raise InputError(
            f"This run would take {steps:,.0f} steps, over the limit of {limits.RUN_STEPS:,}. "
            "Lower task.rows or readout.optical_repartitions."
        )
