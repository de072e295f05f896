"""Masks: linear maps from all the features to each line's phase, random or trained."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from labelm.arrays import Floats, Ints
from labelm.learning import Readout, Scaling
from labelm.learning.masks import draw_masks, learn_masks
from labelm.machine.encoding import PAPERS_KEYS, Encoder, Encoding, Inputs
from labelm.machine.kept_weights import KeptWeights
from labelm.machine.problem import Problem
from labelm.machine.rules import Rule
from labelm.optics import Fields, Masks, Model, NodeTransfer
from labelm.tasks import Task
from labelm.wording import counted

_MOST_FEATURES = 64  # masks overfit hundreds of inputs
_COMPONENTS_OF_A_WIDE_TABLE = 40  # well under that, and still most of an image's variance


@dataclass(frozen=True, eq=False)
class MaskEncoder(Encoder):
    """An encoder that makes each line's phase by a linear map of all the scaled features."""

    masks: Masks

    @property
    def mask_count(self) -> int:
        """How many masks there are."""
        return len(self.masks)

    @property
    def lines_of_inputs(self) -> Ints:
        """All the written lines, for every feature."""
        return np.tile(self.masks.lines, (len(self.scaling.low), 1))

    @property
    def linear_maps(self) -> dict[str, Floats]:
        """The map to the phase, without its constant."""
        return {"phase (rad)": self.masks.phase_rad[:-1]}

    @property
    def digital_sizes(self) -> dict[str, int]:
        """How many numbers the masks and any principal components have."""
        arrays = (self.scaling.projection, self.masks.phase_rad, self.masks.amplitude)
        return {"digital_parameters": sum(array.size for array in arrays if array is not None)}

    @property
    def digital_work(self) -> str:
        """The sentences that say all that the computer does before the optics."""
        masks = counted(self.mask_count, "mask")
        size = f"{self.digital_sizes['digital_parameters']:,} digital parameters"
        return (
            f"With {masks}, the computer applies a linear map before the optics: {size}. "
            "It sets the lines' phases, and no line's attenuation depends on the row."
        )

    def fields(self, inputs: Inputs) -> Fields:
        """Returns what each mask makes of the scaled features."""
        return self.masks.fields(inputs.real)

    def with_masks(self, count: int) -> Encoder:
        """Returns the encoder that has only the first masks."""
        return replace(self, masks=self.masks.first(count))


@dataclass(frozen=True, eq=False)
class TrainedMaskEncoder(MaskEncoder):
    """Masks that come with their output weights, and with the optics that both were trained on."""

    transfer: NodeTransfer
    readout: Readout

    @property
    def rule(self) -> Rule:
        """Weights fitted anew to the targets would lose what the noise in training has taught them."""
        return KeptWeights(self.readout, self.trained_nodes)

    @property
    def digital_sizes(self) -> dict[str, int]:
        """Those of the masks, and those of the optical readout's last step if that is digital."""
        factors = self.readout.factors
        if factors is None:
            return super().digital_sizes
        return super().digital_sizes | {
            "readout_settles": len(factors.filters) * self.mask_count,
            "readout_readings": len(factors.matrix),
            "readout_digital_parameters": factors.matrix.size + factors.intercept.size,
        }

    @property
    def digital_last_step(self) -> str | None:
        """The sentence that says so, with the step's size, if the weights take only a few settles."""
        if self.readout.factors is None:
            return None
        sizes = self.digital_sizes
        return (
            f"The optical readout's last step is digital. In {counted(sizes['readout_settles'], 'settle')} a "
            f"row gives {counted(sizes['readout_readings'], 'reading')}, which the computer takes to the "
            f"outputs by a linear map of {sizes['readout_digital_parameters']:,} parameters."
        )

    def trained_nodes(self, inputs: Inputs) -> Floats:
        """Returns the rows' hidden layer on the optics that the masks were trained on."""
        return self.hidden_layer(inputs, lambda fields: self.transfer.nodes(fields, self.masks.lines))


class RandomMasks(Encoding):
    """Phases by a random linear map. The first repartition's training rows set its scale for all."""

    encoder_class: ClassVar[type[Encoder]] = MaskEncoder
    replay_may_change = frozenset({"encoding.masks"})

    def components(self, task: Task) -> int | None:
        """Returns `task.components`, or a default for a table that is too wide for masks."""
        is_wide = task.features.shape[1] > _MOST_FEATURES
        return self.config.task.components or (_COMPONENTS_OF_A_WIDE_TABLE if is_wide else None)

    def scaling(self, problem: Problem, repartition: int) -> Scaling:
        """Returns the scaling of this repartition's training rows, or for random masks the first one's.

        It does not clip, which would be a nonlinearity on the computer.
        """
        scaling = problem.scaling(self.components(problem.task), repartition if self.learns else 0)
        return replace(scaling, clips=False)

    def draft(self, problem: Problem, model: Model) -> Encoder:
        """Returns random masks, drawn from the config's seed."""
        scaling = self.scaling(problem, 0)
        scaled = scaling.apply(problem.task.features, problem.repartitions[0].training)
        masks = draw_masks(scaling, scaled, model, self.config.encoding.masks, self.config.seed)
        return MaskEncoder(scaling, masks)

    def fit(
        self, problem: Problem, repartition: int, model: Model, nodes: Ints, effort: float = 1.0
    ) -> Encoder:
        """Returns the draft, since random masks are not trained."""
        return self.draft(problem, model)


class TrainedMasks(RandomMasks):
    """Phases and fixed attenuations, trained on the model with the output weights. The draft is random."""

    encoder_class = TrainedMaskEncoder
    trains_on_the_model = True
    unused_keys = (*PAPERS_KEYS, "training.rule", "training.ridge")
    replay_may_change = frozenset()
    replay_may_not_change = frozenset({*unused_keys, "training.class_weights", "readout.nodes"})

    def fit(
        self, problem: Problem, repartition: int, model: Model, nodes: Ints, effort: float = 1.0
    ) -> Encoder:
        """Trains masks and output weights together, on one repartition's training rows."""
        task = problem.task
        rows = problem.repartitions[repartition].training
        scaling = self.scaling(problem, repartition)
        settles = self.config.readout.settles
        photodiodes = len(self.config.bench.readout_filter.ports)
        # With so many, any weights fit into the light. One photodiode reads an output's two signs in turn.
        usual_settles = problem.goal.outputs * (2 if photodiodes == 1 else 1)
        masks, readout = learn_masks(
            scaling,
            scaling.apply(task.features, rows),
            task.target[rows],
            problem.goal,
            model,
            nodes,
            self.config.encoding.masks,
            self.config.seed,
            effort,
            settles if settles and settles < usual_settles else None,
            photodiodes,
        )
        return TrainedMaskEncoder(scaling, masks, NodeTransfer.of(model, masks.lines, nodes), readout)
