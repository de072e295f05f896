"""The machine that a config describes. This is the one place that turns names into encodings and rules."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import cast, get_args

import numpy as np

from labelm import limits
from labelm.arrays import Bools, Ints
from labelm.config import Config
from labelm.errors import InputError
from labelm.learning import RuleName
from labelm.learning.selection import informative_nodes, quadratic_terms, spanning_rows
from labelm.machine.encoding import Encoder, Encoding
from labelm.machine.mask_encodings import RandomMasks, TrainedMasks
from labelm.machine.own_encoding import OwnEncoding
from labelm.machine.own_rule import OwnRule
from labelm.machine.paper_encoding import PaperEncoding
from labelm.machine.probes import PROBE_CHECKS
from labelm.machine.problem import Problem
from labelm.machine.rules import BuiltInRule, Rule
from labelm.optics import Model
from labelm.optics.masks import node_lines

_ENCODINGS: dict[str, type[Encoding]] = {
    "paper": PaperEncoding,
    "random": RandomMasks,
    "trained": TrainedMasks,
}
_FIELDS_TO_CHOOSE_NODES = 2000  # some tens for each node
_ORDER_STREAM = 4


@dataclass(frozen=True, eq=False)
class Machine:
    """An encoding and a rule. A user's own code is loaded only when it is first needed."""

    config: Config
    encoding: Encoding
    rule: Rule

    @classmethod
    def of(cls, config: Config) -> "Machine":
        """Returns the config's machine."""
        encoding = _ENCODINGS.get(config.encoding.method, OwnEncoding)(config)
        training = config.training
        if training.rule in get_args(RuleName):
            return cls(config, encoding, BuiltInRule(cast(RuleName, training.rule), training.fixed_ridge))
        return cls(config, encoding, OwnRule(training.rule, config.seed))

    def rule_for(self, encoder: Encoder) -> Rule:
        """Returns the rule that gives this encoder's output weights."""
        return encoder.rule or self.rule

    @property
    def asked_repartitions(self) -> int:
        """`training.repartitions`, whose default is 1 for an encoding that learns."""
        training = self.config.training
        if self.encoding.learns and "repartitions" not in training.model_fields_set:
            return 1
        return training.repartitions

    @property
    def config_with_defaults(self) -> Config:
        """The config, with what follows from its encoding and its bench written in."""
        readout = self.config.readout
        if "digital" in readout.modes and not self.config.bench.has_photodiodes:
            readout = readout.model_copy(update={"modes": ("digital",)})
        training = self.config.training.model_copy(update={"repartitions": self.asked_repartitions})
        return self.config.model_copy(update={"training": training, "readout": readout})

    @property
    def measures_every_row(self) -> bool:
        """Whether one recording holds all rows, so that any of them can be a test row."""
        is_whole = "digital" in self.config.readout.modes and self.config.training.acquire == "all"
        return is_whole and not self.encoding.learns

    def repartitions_at_the_bench(self) -> int:
        """Returns how many repartitions a run has readings for. Refuses more optical ones than that."""
        count = self.asked_repartitions
        why = f"training.repartitions is {count}"
        if self.encoding.learns and count > limits.TRAINED_REPARTITIONS:
            raise InputError(
                f"{why}, over the limit of {limits.TRAINED_REPARTITIONS} for an encoding that is trained."
            )
        if not self.encoding.learns and not self.measures_every_row:
            count = 1
            why = "an optical-only or probe run has one repartition"
        in_light = self.config.optical_repartitions
        if in_light > count:
            raise InputError(f"readout.optical_repartitions is {in_light}, but {why}. Lower it.")
        return count if "digital" in self.config.readout.modes else in_light

    def choose_probes(self, problem: Problem, encoder: Encoder) -> Ints:
        """Returns the training rows that best pin down the quadratic form, and last some at random.

        There are none unless the config asks for them, and they are fewer than the training rows.
        """
        count = self.encoding.probe_count(problem.task) if self.config.training.acquire == "probe" else None
        training = problem.repartitions[0].training
        if count is None or count >= len(training) or encoder.feature_lines is None:
            return np.empty(0, np.int64)
        scaled = encoder.scaling.apply(problem.task.features, training)
        terms = quadratic_terms(np.sqrt(encoder.feature_lines.transmission(scaled)))
        fitted = spanning_rows(terms, count - PROBE_CHECKS)
        rng = order_stream(self.config.seed)
        rng.permutation(len(problem.task.target))  # the order of the rows comes first in this stream
        checks = rng.choice(np.delete(training, fitted), PROBE_CHECKS, replace=False)
        return np.concatenate([rng.permutation(training[fitted]), checks])

    def encoders(self, problem: Problem, model: Model, nodes: Ints, effort: float) -> Iterator[Encoder]:
        """Yields each repartition's encoder. Unless the encoding learns, that is the same one."""
        for repartition in problem.repartitions:
            if repartition.number == 0 or self.encoding.learns:
                encoder = self.encoding.fit(problem, repartition.number, model, nodes, effort)
            yield encoder

    def choose_nodes(self, problem: Problem, model: Model, among: Ints | None = None) -> Ints:
        """Returns the lines to read. The choice sees the first training rows on the model, and no target."""
        count = self.config.readout.node_count
        lines = node_lines(model, count) if among is None else among
        if count is None or count == len(lines):
            return lines
        encoder = self.encoding.draft(problem, model)
        training = problem.repartitions[0].training
        stride = int(np.ceil(len(training) * encoder.mask_count / _FIELDS_TO_CHOOSE_NODES))
        fields = encoder.fields(encoder.inputs(problem.task.features, training[::stride]))
        hidden = model.hidden_power(fields, lines).reshape(-1, len(lines))
        return lines[informative_nodes(hidden, count)]


@dataclass(frozen=True, eq=False)
class Setup:
    """The machine and the problem of one procedure."""

    machine: Machine
    problem: Problem
    order: Ints
    """The rows in the order of measuring. Tables come sorted by class, and drift would give that away."""

    def in_order(self, is_wanted: Bools) -> Ints:
        """Returns the wanted rows, in the order of measuring."""
        return self.order[is_wanted[self.order]]


def order_stream(seed: int) -> np.random.Generator:
    """Returns the random stream that shuffles the rows."""
    return np.random.default_rng([seed, _ORDER_STREAM])
