"""The building blocks of the config's sections."""

from dataclasses import dataclass
from functools import cache
from typing import Annotated, Literal, get_args, get_origin

from pydantic import BaseModel, ConfigDict, Field, ValidationInfo, field_validator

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


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True)

    @field_validator("*", mode="before")
    @classmethod
    def _choices_in_any_case(cls, value: object, info: ValidationInfo) -> object:
        choices = _field_choices(cls, str(info.field_name))

        def matched(item: object) -> object:
            return item.lower() if isinstance(item, str) and item.lower() in choices else item

        return list(map(matched, value)) if choices and isinstance(value, list) else matched(value)


@cache
def _field_choices(section: type[BaseModel], name: str) -> frozenset[object]:
    return _choices(section.model_fields[name].annotation)


def _choices(annotation: object) -> frozenset[object]:
    if get_origin(annotation) is Literal:
        return frozenset(get_args(annotation))
    return frozenset().union(*(_choices(inner) for inner in get_args(annotation)))


class BadValueError(ValueError):
    """Raised by a section's own checks. `key` is dotted and starts inside that section."""

    def __init__(self, key: str, complaint: str) -> None:
        super().__init__(complaint)
        self.key = key
