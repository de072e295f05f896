"""Repartitions: the ways in which one table's rows are divided into training rows and test rows."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from labelm.arrays import Bools, Ints, read_only
from labelm.learning.splits import Split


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
    def _each(self) -> list[Repartition]:
        return [
            read_only(Repartition(number, np.flatnonzero(is_training), np.flatnonzero(is_test)))
            for number, (is_training, is_test) in enumerate(zip(self.is_training, self.is_test, strict=True))
        ]
