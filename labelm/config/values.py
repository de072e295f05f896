"""The building blocks of the config's sections."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

# Strict, so that `true` or "5" is not quietly taken for a number.
Number = Annotated[float, Field(strict=True, allow_inf_nan=False)]
Whole = Annotated[int, Field(strict=True)]
NotNegative = Annotated[Number, Field(ge=0)]
Count = Annotated[Whole, Field(ge=1)]
Column = Count | Annotated[str, Field(strict=True)]


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True)


class BadValueError(ValueError):
    """Raised by a section's own checks. `key` is dotted and starts inside that section."""

    def __init__(self, key: str, complaint: str) -> None:
        super().__init__(complaint)
        self.key = key
