"""Repartitions: the ways in which one table's rows are divided into training rows and test rows."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from labelm.arrays import Bools, Floats, Ints, read_only
from labelm.learning.splits import Split

_NUMBERS_IN_A_BATCH = 1_000_000  # keeps the memory small, whatever the size of the table


@dataclass(frozen=True, eq=False)
class Repartition:
    """One division of the rows. `training` and `test` hold row numbers, in the table's order."""

    number: int
    training: Ints
    test: Ints


@dataclass(frozen=True, eq=False)
class Repartitions:
    """All the repartitions of a run, with the kind of split that drew them."""

    is_training: Bools
    """Repartitions × rows."""
    split: Split = field(default_factory=Split)

    def __len__(self) -> int:
        return len(self.is_training)

    def __getitem__(self, number: int) -> Repartition:
        return self._each[number]

    def __iter__(self) -> Iterator[Repartition]:
        return iter(self._each)

    @cached_property
    def is_test(self) -> Bools:
        """Repartitions × rows. A row may be neither a training row nor a test row."""
        return self.split.others(self.is_training)

    @cached_property
    def can_be_stacked(self) -> bool:
        """Whether all have the same size, use every row, and may leave out single rows to choose λ."""
        same_size = np.ptp(self.is_training.sum(axis=1)) == 0
        independent = self.split.together(self[0].training) is None
        return bool(same_size and independent and not len(self.split.unused))

    def batches(self, numbers_each: int) -> Iterator[tuple[Ints, Ints]]:
        """Yields the training rows and the test rows of some repartitions at a time, stacked."""
        training, tests = self._stacked
        step = max(_NUMBERS_IN_A_BATCH // numbers_each, 1)
        for first in range(0, len(self), step):
            yield training[first : first + step], tests[first : first + step]

    @cached_property
    def _each(self) -> list[Repartition]:
        return [
            read_only(Repartition(number, np.flatnonzero(is_training), np.flatnonzero(is_test)))
            for number, (is_training, is_test) in enumerate(zip(self.is_training, self.is_test, strict=True))
        ]

    @cached_property
    def _stacked(self) -> tuple[Ints, Ints]:
        return np.array([each.training for each in self]), np.array([each.test for each in self])


@dataclass(frozen=True, eq=False)
class Tested:
    """What training gave on some repartitions, which are the first axis of each array."""

    rows: Ints
    """× test rows."""
    outputs: Floats
    """× test rows × outputs."""
    weights: Floats | None = None
    """× nodes × outputs. A rule that is not linear has none."""
    intercept: Floats | None = None
