"""What every step of one procedure shares: its machine, its problem, and the order of its rows."""

from dataclasses import dataclass

from labelm.arrays import Bools, Ints
from labelm.machine.machine import Machine
from labelm.machine.problem import Problem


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
