"""A user's own encoding: a function `encode(u, lines)`, or a class with `fit(u, y)` and `encode(u, lines)`.

The user's code is asked once for the fields of all rows. The session keeps those, so that a resume writes
the same filters whatever has become of that code.
"""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from labelm import limits
from labelm.arrays import Floats, Ints, as_numbers, read_only
from labelm.config.importing import blaming, load_named
from labelm.errors import InputError
from labelm.machine.encoding import Encoder, Encoding, GivenFields
from labelm.machine.problem import Problem
from labelm.optics import NODES, SPAN, Fields, Model
from labelm.optics.masks import written_lines
from labelm.results import MaskSizes
from labelm.tasks import Task

_KEY = "encoding.method"
_SAME_FIELD = 1e-4  # a hundredth of what a filter resolves
_ROUNDING = 1e-6  # single precision may give a phase factor this much more than 1


@dataclass(frozen=True, eq=False)
class OwnEncoder(GivenFields):
    """The fields that a user's code gave, and what it takes to encode new rows alike."""

    learnt: dict[str, Any]
    """The numbers and arrays among the attributes of the user's object, after its `fit`."""


class OwnEncoding(Encoding):
    """The function or class that `encoding.method` names."""

    encoder_class = OwnEncoder

    @cached_property
    def _code(self) -> Any:
        return load_named(_KEY, self._name)

    @property
    def _name(self) -> str:
        return self.config.encoding.method

    @property
    def learns(self) -> bool:
        """Whether the user's code is a class with `fit`."""
        return inspect.isclass(self._code) and hasattr(self._code, "fit")

    def fit(
        self, problem: Problem, repartition: int, model: Model, nodes: Ints, effort: float = 1.0
    ) -> Encoder:
        """Asks the user's code for the fields of all rows. The first repartition's are remembered."""
        reach = int(max(NODES[-1], np.abs(written_lines(model)).max()))
        if repartition:
            return self._fit(problem, repartition, reach)
        key = (self._name, self.config.task.components, reach)
        return problem.remembered(key, lambda: self._fit(problem, 0, reach))

    def for_new_rows(self, encoder: Encoder, problem: Problem, new: Task) -> Encoder:
        """Returns the encoder that holds the new rows' fields.

        The user's object is made again as it was, and must give the old rows the fields that they had.
        """
        assert isinstance(encoder, OwnEncoder)
        scaled = read_only(encoder.scaling.apply(problem.task.features))
        reach = encoder.table.shape[2] // 2
        fitted = self._fitted_object(problem, 0, scaled)
        if self.learns:
            vars(fitted).update(encoder.learnt)  # so that what it drew at random is as it was, too
        if not _are_alike(self._encode(fitted, scaled, reach), encoder.table):
            raise InputError(
                f"{_KEY}: {self._name} no longer gives the fields that the weights were trained with. "
                "Put back the code that the session holds, and seed whatever it draws at random."
            )
        table = self._encode(fitted, encoder.scaling.apply(new.features), reach)
        return OwnEncoder(encoder.scaling, table, encoder.learnt)

    def note(self, sizes: MaskSizes) -> str:
        """Returns the sentences that say that the user's code counts in the score."""
        name = self._name.rpartition(":")[2]
        return (
            f"Your own encoding, {name}, runs on the computer before the optics, and all that it computes "
            f"counts in the score. The readout has {sizes.hidden_units} nodes."
        )

    def _fit(self, problem: Problem, repartition: int, reach: int) -> OwnEncoder:
        scaling = self.scaling(problem, repartition)
        scaled = read_only(scaling.apply(problem.task.features))
        fitted = self._fitted_object(problem, repartition, scaled)
        table = self._encode(fitted, scaled, reach)
        self._check_rows_stand_alone(fitted, scaled, table)
        if self.config.encoding.masks not in (1, table.shape[1]):
            raise InputError(
                f"encoding.masks is {self.config.encoding.masks}, but {self._name} gives each row "
                f"{table.shape[1]}. Remove encoding.masks: your own encoding sets their number."
            )
        return OwnEncoder(scaling, table, _numbers_of(fitted) if self.learns else {})

    def _fitted_object(self, problem: Problem, repartition: int, scaled: Floats) -> Any:
        """Returns the user's function, or an object of their class that has seen the training rows alone."""
        if not inspect.isclass(self._code):
            return self._code
        with blaming(self._name):
            made: Any = self._code()
            if getattr(made, "random_state", 0) is None:
                made.random_state = self.config.seed % 2**32
            if self.learns:
                rows = problem.repartitions[repartition].training
                target = problem.task.target[rows]
                made.fit(scaled[rows], target.astype(np.int64) if problem.task.classes else target)
        return made

    def _encode(self, fitted: Any, scaled: Floats, reach: int) -> Fields:
        encode: Callable[[Floats, Ints], object] | None = getattr(fitted, "encode", fitted)
        if not callable(encode):
            raise InputError(f"{_KEY}: the class {self._name} needs a method encode(self, u, lines).")
        lines = np.arange(-reach, reach + 1)
        with blaming(self._name):
            returned = encode(scaled.copy(), lines.copy())
        return checked_fields(f"{_KEY}: {self._name}", returned, rows=len(scaled), lines=len(lines))

    def _check_rows_stand_alone(self, fitted: Any, scaled: Floats, table: Fields) -> None:
        """Otherwise a test row could tell on the others, and a new row would be written differently."""
        some = slice(len(scaled) // 2, None)
        if not _are_alike(self._encode(fitted, scaled[some], table.shape[2] // 2), table[some]):
            raise InputError(
                f"{_KEY}: {self._name} gives a row another field when it is asked again among fewer rows. "
                "A row's field must follow from that row alone: seed what it draws at random, and take any "
                "mean or range in the `fit` of a class."
            )


def _are_alike(fields: Fields, others: Fields) -> bool:
    return fields.shape == others.shape and bool(np.abs(fields - others).max() < _SAME_FIELD)


def _numbers_of(fitted: object) -> dict[str, Any]:
    return {
        name: value.copy() if isinstance(value, np.ndarray) else value
        for name, value in getattr(fitted, "__dict__", {}).items()
        if name.isidentifier()
        and isinstance(value, np.ndarray | np.number | float)
        and np.asarray(value).dtype.kind in "biufc"
    }


def checked_fields(
    source: str, given: object, *, rows: int | None = None, lines: int | None = None
) -> Fields:
    """Returns a copy as rows × masks × lines, or refuses it, naming its `source`."""
    wanted = f"{rows or 'rows'} × {lines or 'lines'}"
    fields = as_numbers(given)
    if fields is None:
        raise InputError(f"{source} gives no array of numbers. Give the field transmission, as {wanted}.")
    shape = " × ".join(map(str, fields.shape)) or "one number"
    if fields.ndim == 2:
        fields = fields[:, None]
    if fields.ndim != 3 or rows not in (None, fields.shape[0]) or lines not in (None, fields.shape[2]):
        raise InputError(
            f"{source} gives {shape}. Give rows × lines, here {wanted}, or rows × masks × lines."
        )
    if fields.shape[2] % 2 == 0 or fields.shape[2] >= 2 * SPAN:
        raise InputError(
            f"{source} gives {fields.shape[2]} lines. Give an odd number up to {2 * SPAN - 1}, centred on "
            "the laser, such as the 31 of bench.lines."
        )
    if not len(fields) or not 1 <= fields.shape[1] <= limits.MASKS:
        raise InputError(f"{source} gives {shape}. Give at least one row, with 1 to {limits.MASKS} masks.")
    if not np.isfinite(fields).all():
        row = np.flatnonzero(~np.isfinite(fields).all(axis=(1, 2)))[0]
        raise InputError(f"{source} gives a field that is not a finite number, in row {row}.")
    largest = float(np.abs(fields).max())
    if largest > 1 + _ROUNDING:
        raise InputError(
            f"{source} gives a field of size {largest:.3g}. A filter cannot amplify: keep it at most 1."
        )
    return fields.astype(np.complex128) if fields.dtype.kind == "c" else fields.astype(np.float64)
