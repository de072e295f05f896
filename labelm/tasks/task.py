"""A task: the rows to learn from, and what is to be predicted."""

from dataclasses import dataclass
from typing import Literal

from labelm.arrays import Floats

Kind = Literal["classification", "regression", "symbols"]

METRICS: dict[Kind, str] = {
    "classification": "accuracy",
    "regression": "nrmse",
    "symbols": "symbol_error_rate",
}


@dataclass(frozen=True, eq=False)
class Task:
    """`features` is rows × features, unscaled and finite, in the table's order.

    `target` has one value a row: the index into `classes` for a classification, otherwise the number
    or the symbol itself. `notes` tells the user which columns and rows were left out, and why.
    """

    source: str
    kind: Kind
    features: Floats
    feature_names: tuple[str, ...]
    target: Floats
    target_name: str
    classes: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def metric(self) -> str:
        return METRICS[self.kind]
