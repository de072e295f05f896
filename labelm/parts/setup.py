"""What the parts share while one procedure runs: the config's machine, and its task with the repartitions."""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np

from labelm.acquisition import Bench
from labelm.arrays import Bools, Ints
from labelm.learning import Repartitions
from labelm.machine import Machine, Problem
from labelm.machine.problem import draw_repartitions, make_goal, make_split
from labelm.session import layout

_ORDER_STREAM = 4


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


_setups: WeakKeyDictionary[Bench, Setup] = WeakKeyDictionary()


def setup_of(bench: Bench) -> Setup:
    """Returns this bench's setup. The first call draws the repartitions, unless the session has them."""
    if bench not in _setups:
        _setups[bench] = _new_setup(bench)
    return _setups[bench]


def order_stream(seed: int) -> np.random.Generator:
    """Returns the random stream that shuffles the rows."""
    return np.random.default_rng([seed, _ORDER_STREAM])


def _new_setup(bench: Bench) -> Setup:
    config = bench.config
    task = bench.task
    machine = Machine.of(config)
    count = machine.repartitions_at_the_bench()
    drawn = bench.decide(
        layout.REPARTITIONS, lambda: draw_repartitions(config, task, make_split(config, task), count)
    )
    goal = bench.find(layout.GOAL) or make_goal(config, task, drawn.split)
    order = bench.decide(layout.ORDER, lambda: order_stream(config.seed).permutation(len(task.target)))
    for note in (*task.notes, *drawn.split.notes):
        bench.note(note)
    # A replay may ask for fewer repartitions than the session holds.
    repartitions = Repartitions(drawn.is_training[:count], drawn.split)
    return Setup(machine, Problem(task, goal, repartitions), order)
