"""The table of the model's parameters, made from their declarations in `Parameters` and `FilterParameters`.

Fits, scans, the config and the bench file go through this table, and so need no list of their own.
"""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from operator import attrgetter
from typing import Any, TypeVar

import numpy as np
from pydantic.fields import FieldInfo

from labelm.optics.model import Model, Parameters
from labelm.optics.shaper import FilterParameters
from labelm.values import Traits

AnyParameters = TypeVar("AnyParameters", bound=Parameters)

FILTERS = ("input_filter", "readout_filter")
_UNINFORMED = 0.9  # of the usual error: readings that narrow it less have a quarter of the prior's weight
_DIGITS_BELOW_USUAL_ERROR = 3  # a calibration narrows a prior by a factor of 100 at best


@dataclass(frozen=True)
class Parameter:
    """One parameter of the optical model, with all that its declaration says of it."""

    name: str
    """Its key in the config's `model`, such as "m1" or "input_filter.width_ghz"."""
    default: Any
    lowest: float
    highest: float
    traits: Traits

    @classmethod
    def declared(cls, name: str, field: FieldInfo) -> "Parameter":
        """Returns the parameter that this field declares."""
        lowest = -math.inf
        highest = math.inf
        traits = Traits()
        for mark in field.metadata:
            lowest = getattr(mark, "ge", lowest)
            highest = getattr(mark, "le", highest)
            if isinstance(mark, Traits):
                traits = mark
        return cls(name, field.default, lowest, highest, traits)

    @property
    def perfect(self) -> Any:
        """The value that it has on a bench without this flaw."""
        return self.default if self.traits.perfect is None else self.traits.perfect

    @property
    def digits(self) -> int | None:
        """The decimals that a calibration writes, or None if it does not measure this parameter."""
        if self.traits.digits is None and self.traits.usual_error is not None:
            return _DIGITS_BELOW_USUAL_ERROR - math.floor(math.log10(self.traits.usual_error))
        return self.traits.digits

    def value_in(self, parameters: Parameters) -> Any:
        """Returns its value among these parameters."""
        return attrgetter(self.name)(parameters)

    @property
    def phase(self) -> "Parameter":
        """For a strength, the parameter that is its phase."""
        role, dot, _ = self.name.rpartition(".")
        return PARAMETERS[f"{role}{dot}{self.traits.phase}"]

    def as_written(self, value: Any) -> Any:
        """Returns a measured value for a bench file: within its bounds, rounded, and in plain numbers."""
        if self.traits.is_angle:
            value = math.remainder(value, math.tau)
        bounded = np.clip(np.asarray(value, np.float64), self.lowest, self.highest)
        return (np.round(bounded, self.digits or 0) + 0.0).tolist()  # adding 0 turns −0 into 0


def _declared_parameters() -> Iterator[Parameter]:
    for name, field in Parameters.model_fields.items():
        if name not in FILTERS:
            yield Parameter.declared(name, field)
    for role in FILTERS:
        for name, field in FilterParameters.model_fields.items():
            yield Parameter.declared(f"{role}.{name}", field)


PARAMETERS = {parameter.name: parameter for parameter in _declared_parameters()}

MODULATORS = tuple(name for name, parameter in PARAMETERS.items() if parameter.traits.in_ideal_model)
"""The parameters that an ideal bench has too."""

USUAL_ERRORS = {
    name: parameter.traits.usual_error
    for name, parameter in PARAMETERS.items()
    if parameter.traits.usual_error is not None
}
"""The prior of every parameter that a full fit finds."""


def nested(values: Mapping[str, Any]) -> dict[str, Any]:
    """Returns values that are given by their dotted names, as the blocks of a config."""
    blocks: dict[str, Any] = {}
    for name, value in values.items():
        role, _, key = name.rpartition(".")
        block = blocks.setdefault(role, {}) if role else blocks
        block[key] = value
    return blocks


def with_values(parameters: AnyParameters, values: Mapping[str, Any]) -> AnyParameters:
    """Returns a copy with these values, by their dotted names. They are not validated."""
    changes = nested(values)
    for role in changes.keys() & FILTERS:
        changes[role] = getattr(parameters, role).model_copy(update=changes[role])
    return parameters.model_copy(update=changes)


def is_uninformed(name: str, error: float) -> bool:
    """Returns whether a fit with this standard error knows hardly more of a parameter than it did before."""
    return error > _UNINFORMED * USUAL_ERRORS[name]


def supported_values(model: Model, names: Iterable[str], errors: Mapping[str, float]) -> dict[str, Any]:
    """Returns these fitted parameters as they are written, but for those of which the readings say nothing.

    A phase needs a strength that stands out of its error. A depth of 0 is supported, although the slopes
    there give it no error.
    """
    values = {}
    for name in names:
        parameter = PARAMETERS[name]
        value = parameter.value_in(model.parameters)
        error = errors.get(name, 0.0)
        if is_uninformed(name, error):
            moved = abs((value or 0) - (parameter.default or 0))
            if parameter.traits.is_angle or moved < 2 * error:
                continue
        values[name] = parameter.as_written(value)
        if parameter.traits.phase and values[name] > 2 * error:
            values[parameter.phase.name] = parameter.phase.as_written(
                parameter.phase.value_in(model.parameters)
            )
    return values


def without(model: Model, effects: Iterable[str]) -> Model:
    """Returns the model with these parameters at their defaults."""
    defaults = {name: PARAMETERS[name].default for name in effects}
    return model.with_parameters(with_values(model.parameters, defaults))


PERFECT = with_values(Parameters(), {name: parameter.perfect for name, parameter in PARAMETERS.items()})
"""The paper's modulators, on a bench with no flaw."""


def mirror_image(model: Model) -> Model:
    """Returns the bench that reads the same as this one, as long as the input filter writes no phase."""
    values = {}
    for name, parameter in PARAMETERS.items():
        value = parameter.value_in(model.parameters)
        if value is None:
            continue
        if parameter.traits.mirrored == "negated":
            values[name] = -np.asarray(value) if parameter.traits.per_line else -value
        elif parameter.traits.mirrored == "from pi":
            values[name] = math.pi - value
    return model.with_parameters(with_values(model.parameters, values))
