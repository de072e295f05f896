"""The building blocks of the config's sections."""

from dataclasses import dataclass
from functools import cache
from typing import Annotated, Literal, get_args, get_origin

from pydantic import BaseModel, ConfigDict, Field, model_validator

# Strict, so that `true` or "5" is not quietly taken for a number.
Number = Annotated[float, Field(strict=True, allow_inf_nan=False)]
Whole = Annotated[int, Field(strict=True)]
NotNegative = Annotated[Number, Field(ge=0)]
Count = Annotated[Whole, Field(ge=1)]
Column = Count | Annotated[str, Field(strict=True)]


@dataclass(frozen=True)
class Ordinary:
    """Marks a key of `model`: left empty, it has this value in an ordinary room, and 0 in a still one."""

    value: float


@dataclass(frozen=True)
class Traits:
    """Marks a parameter of the optical model with what fits, scans and bench files need to know of it."""

    usual_error: float | None = None
    """Its prior: how far it usually is from where a fit starts. With one, `calibrate` fits and writes it."""
    digits: int | None = None
    """The decimals that `calibrate` writes. Default: down to a thousandth of the usual error."""
    mirrored: Literal["same", "negated", "from pi"] = "same"
    """What it becomes in the bench's mirror image, in which every optical phase has the other sign."""
    is_angle: bool = False
    """Whether a whole turn more is the same."""
    phase: str | None = None
    """For a strength that may be 0, the key of its phase. The two are fitted as one complex number."""
    per_line: bool = False
    """Whether it is a list of small values over the nodes' lines. A filter has a list for each port."""
    in_ideal_model: bool = False
    """Whether an ideal bench has it too. Otherwise it is a flaw."""
    perfect: float | None = None
    """Its value on a bench without this flaw, if that is not its default."""
    only_if_seen: bool = False
    """Whether most benches lack it. `calibrate` then leaves it at its default, unless it stands out."""
    believed: Literal["always", "once calibrated", "never"] = "always"
    """When a run takes it from the config's `model`. Otherwise a run assumes the perfect value."""


class Section(BaseModel):
    """A block of the config. It is frozen, and refuses keys that it does not know."""

    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True)

    @model_validator(mode="before")
    @classmethod
    def _choices_in_any_case(cls, data: object) -> object:
        if not isinstance(data, dict):
            return data
        return data | {
            name: _matched(data[name], choices) for name, choices in _choices_of(cls) if name in data
        }


def _matched(value: object, choices: frozenset[object]) -> object:
    if isinstance(value, list):
        return [_matched(item, choices) if isinstance(item, str) else item for item in value]
    return value.lower() if isinstance(value, str) and value.lower() in choices else value


@cache
def _choices_of(section: type[BaseModel]) -> list[tuple[str, frozenset[object]]]:
    every = ((name, _choices(field.annotation)) for name, field in section.model_fields.items())
    return [(name, choices) for name, choices in every if choices]


def _choices(annotation: object) -> frozenset[object]:
    if get_origin(annotation) is Literal:
        return frozenset(get_args(annotation))
    return frozenset().union(*(_choices(inner) for inner in get_args(annotation)))


class BadValueError(ValueError):
    """Raised by a section's own checks. `key` is dotted and starts inside that section."""

    def __init__(self, key: str, complaint: str) -> None:
        super().__init__(complaint)
        self.key = key
