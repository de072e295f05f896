"""How rows get onto the comb. An `Encoding` is the recipe, and fitting it gives an `Encoder`.

The paper's encoding, masks and a user's own all fill in these two classes, and other code knows no more.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from operator import attrgetter
from typing import ClassVar

import numpy as np

from labelm.arrays import Floats, Ints
from labelm.config import Config, EncodingConfig, TrainingConfig
from labelm.learning import Scaling
from labelm.machine.problem import Problem
from labelm.machine.rules import Rule
from labelm.optics import LINES, FeatureLines, Fields, Model
from labelm.optics.lines import on_all_lines
from labelm.results import MaskSizes
from labelm.tasks import Task

Inputs = Fields
"""What is kept of each row in order to write it again. For labelm's encoders, it is the scaled features."""

PAPERS_KEYS = ("encoding.repeat", "encoding.scale", "encoding.placement", "encoding.order")
_FIELDS_AT_ONCE = 8192  # 10 MB


@dataclass(frozen=True, eq=False)
class Encoder(ABC):
    """A fitted encoding, which turns a table's rows into the input filter's field transmission."""

    scaling: Scaling

    learnt_from: int | None = field(default=None, kw_only=True)
    """The repartition whose training targets went into it, if any did. It serves no other."""

    is_users_code: ClassVar[bool] = False
    """Whether a user's code made the fields. labelm then cannot tell what the computer has put into them."""

    @property
    @abstractmethod
    def mask_count(self) -> int:
        """How many fields a row has. Each gives a set of nodes."""

    @property
    @abstractmethod
    def lines_of_inputs(self) -> Ints:
        """The lines that each scaled feature acts on, as features × lines."""

    @abstractmethod
    def fields(self, inputs: Inputs) -> Fields:
        """Returns the field transmission, as rows × masks × `LINES`."""

    def inputs(self, features: Floats, rows: Ints | None = None) -> Inputs:
        """Returns the inputs of these rows of the table, or of all."""
        return self.scaling.apply(features, rows)

    def hidden_layer(self, inputs: Inputs, nodes_of: Callable[[Fields], Floats]) -> Floats:
        """Returns rows × (masks · nodes), given a function from fields to their nodes."""
        step = _FIELDS_AT_ONCE // self.mask_count
        parts = [inputs[first : first + step] for first in range(0, len(inputs), step)]
        return np.concatenate([nodes_of(self.fields(part)) for part in parts]).reshape(len(inputs), -1)

    def line_powers(self, inputs: Inputs) -> Floats:
        """Returns the share of its power that each written line keeps, as rows × (masks · lines)."""
        is_written = np.isin(LINES, self.lines_of_inputs)
        return self.hidden_layer(inputs, lambda fields: np.abs(fields[..., is_written]) ** 2)

    @property
    def feature_lines(self) -> FeatureLines | None:
        """If each feature only attenuates lines of its own, these. The nodes are then a quadratic form."""
        return None

    @property
    def linear_maps(self) -> dict[str, Floats]:
        """The maps that the computer applies before the optics, by name, as inputs × masks × lines."""
        return {}

    @property
    def digital_sizes(self) -> dict[str, int]:
        """The fields of `MaskSizes` that count the computer's parameters, as far as those are known."""
        return {}

    @property
    def digital_work(self) -> str | None:
        """With `linear_maps`, the sentences that say all that the computer does before the optics."""
        return None

    @property
    def digital_last_step(self) -> str | None:
        """If the computer makes the optical readout's outputs from its readings, a sentence that says so."""
        return None

    @property
    def rule(self) -> Rule | None:
        """The rule to use in place of the config's, if the encoder was trained with its output weights."""
        return None

    def with_masks(self, count: int) -> "Encoder":
        """Returns the encoder that has only the first masks, for an encoding that lets a replay do so."""
        return self


@dataclass(frozen=True, eq=False)
class GivenFields(Encoder):
    """Fields that were made elsewhere, one for each row of a table. A row's input is its field."""

    table: Fields
    """Rows × masks × lines. The lines are centred on the laser, and those beyond them pass unchanged."""

    is_users_code = True

    @property
    def mask_count(self) -> int:
        """How many fields the table has for each row."""
        return int(self.table.shape[1])

    @property
    def lines_of_inputs(self) -> Ints:
        """All of the table's lines for every feature, since any may act on any."""
        count = self.table.shape[2]
        return np.tile(np.arange(count) - count // 2, (len(self.scaling.low), 1))

    def inputs(self, features: Floats, rows: Ints | None = None) -> Inputs:
        """Returns the table's fields for these rows. The features are already in them."""
        return self.table if rows is None else self.table[rows]

    def fields(self, inputs: Inputs) -> Fields:
        """Returns the given fields, with the lines beyond them open."""
        return on_all_lines(inputs, beyond=1.0)

    def line_powers(self, inputs: Inputs) -> Floats:
        """Returns the power of the given fields, as rows × (masks · lines)."""
        return np.abs(inputs).reshape(len(inputs), -1) ** 2


@dataclass(frozen=True, eq=False)
class Encoding(ABC):
    """The recipe for an encoder, with all that a run, a scan or a replay needs to know of it."""

    config: Config

    encoder_class: ClassVar[type[Encoder]]
    trains_on_the_model: ClassVar[bool] = False
    """Whether the encoder is trained through the optical model. That takes long, and a plan skips it."""
    unused_keys: ClassVar[tuple[str, ...]] = PAPERS_KEYS
    """The config's keys that it has no use for."""
    replay_may_change: ClassVar[frozenset[str]] = frozenset()
    """The keys of its own that a replay can change without new readings."""
    replay_may_not_change: ClassVar[frozenset[str]] = frozenset()
    """The keys that a replay can usually change, but that went into this encoder."""

    @property
    def learns(self) -> bool:
        """Whether it sees the training rows' targets. Each repartition then needs readings of its own."""
        return self.trains_on_the_model

    @property
    def takes_rows_from_the_model(self) -> bool:
        """Whether the optical model gives the training rows' nodes, in place of readings."""
        return self.trains_on_the_model or self.config.training.acquire == "probe"

    def needs_a_close_model(self, problem: Problem) -> bool:
        """Returns whether rows from the model must be close to the bench's, and not only roughly right."""
        # Training on the model leaves a margin between classes, but none around a number.
        return not self.trains_on_the_model or problem.goal.kind == "regression"

    @abstractmethod
    def fit(
        self, problem: Problem, repartition: int, model: Model, nodes: Ints, effort: float = 1.0
    ) -> Encoder:
        """Returns the encoder. `effort` is the share of the usual training that it gets, if it is trained."""

    def draft(self, problem: Problem, model: Model) -> Encoder:
        """Returns an encoder that is good enough for choosing the nodes."""
        return self.fit(problem, 0, model, np.empty(0, np.int64))

    def for_new_rows(self, encoder: Encoder, problem: Problem, new: Task) -> Encoder:
        """Returns the encoder for another table, given the first repartition's and what it was fitted on."""
        return encoder

    def check_fits(self, task: Task, model: Model) -> None:  # noqa: B027 (most encodings take any table)
        """Refuses a table that the comb has no room for."""

    def probe_count(self, task: Task) -> int | None:
        """Returns how many measured rows give all the others, if a few do."""
        return None

    def components(self, task: Task) -> int | None:
        """Returns how many principal components go onto the comb, if the features themselves do not."""
        return self.config.task.components

    def scaling(self, problem: Problem, repartition: int) -> Scaling:
        """Returns the map from the table's rows to what goes onto the comb in this repartition."""
        return problem.scaling(self.components(problem.task), repartition if self.learns else None)

    def input_names(self, task: Task) -> tuple[str, ...]:
        """Returns the names of what goes onto the comb."""
        count = self.components(task)
        if count is None:
            return task.feature_names
        return tuple(f"component {number + 1}" for number in range(count))

    def sizes(self, encoder: Encoder, problem: Problem, nodes: Ints) -> MaskSizes | None:
        """Returns what a summary or a plan says of the computer's work before the optics, if it does any."""
        if encoder.feature_lines is not None:
            return None
        units = encoder.mask_count * len(nodes)
        return MaskSizes(
            method=self.config.encoding.method,
            masks=encoder.mask_count,
            mask_lines=encoder.lines_of_inputs[0].tolist(),
            hidden_units=units,
            output_weights=(units + 1) * problem.goal.outputs,
        ).changed(**encoder.digital_sizes)

    def note(self, sizes: MaskSizes) -> str | None:
        """Returns those sizes in words, for an encoder that does not tell its own `digital_work`."""
        return None

    def changed_unused_keys(self) -> list[str]:
        """Returns those of `unused_keys` that differ from their defaults."""
        usual = self.config.model_copy(update={"encoding": EncodingConfig(), "training": TrainingConfig()})
        return [key for key in self.unused_keys if attrgetter(key)(self.config) != attrgetter(key)(usual)]
