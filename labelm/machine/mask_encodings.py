"""Masks: linear maps from all the features to each line's phase and attenuation, random or trained."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from labelm.arrays import Floats, Ints
from labelm.learning import Readout, Scaling
from labelm.learning.masks import draw_masks, learn_masks
from labelm.machine.encoding import PAPERS_KEYS, Encoder, Encoding, Inputs
from labelm.machine.problem import Problem
from labelm.machine.rules import KeptWeights, Rule
from labelm.optics import Fields, Masks, Model, NodeTransfer
from labelm.optics.masks import written_lines
from labelm.tasks import Task

_MOST_FEATURES = 64  # masks overfit hundreds of inputs
_COMPONENTS_OF_A_WIDE_TABLE = 40


@dataclass(frozen=True, eq=False)
class MaskEncoder(Encoder):
    """An encoder that makes each line's phase, and perhaps its attenuation, from all the scaled features."""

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
        """The maps to the phase and, if trained, to the opening. Their constant terms are left out."""
        maps = {"phase (rad)": self.masks.phase_rad[:-1]}
        if self.masks.opening is not None:
            maps["opening (logit of the field)"] = self.masks.opening[:-1]
        return maps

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
        return KeptWeights(self.readout, self.trained_outputs)

    def trained_outputs(self, inputs: Inputs) -> Floats:
        """Returns the rows' outputs on the optics that the masks were trained on."""
        hidden = self.hidden_layer(inputs, lambda fields: self.transfer.nodes(fields, self.masks.lines))
        return self.readout.outputs(hidden)


class RandomMasks(Encoding):
    """Phases by a random linear map. The first repartition's training rows set its scale for all."""

    encoder_class: ClassVar[type[Encoder]] = MaskEncoder
    replay_may_change = frozenset({"encoding.masks"})
    _maps_in_a_mask: ClassVar[int] = 1

    def components(self, task: Task) -> int | None:
        """Returns `task.components`, or a default for a table that is too wide for masks."""
        is_wide = task.features.shape[1] > _MOST_FEATURES
        return self.config.task.components or (_COMPONENTS_OF_A_WIDE_TABLE if is_wide else None)

    def scaling(self, problem: Problem, repartition: int) -> Scaling:
        """Returns the scaling of this repartition's training rows, or for random masks the first one's."""
        return problem.scaling(self.components(problem.task), repartition if self.learns else 0)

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

    def digital_parameters(self, task: Task, model: Model) -> int:
        """Returns how many numbers the masks and any principal components have."""
        return self._parameters(task, len(written_lines(model)))

    def facts(self, encoder: Encoder, problem: Problem, nodes: Ints) -> dict[str, Any]:
        """Returns the sizes of the masks, the hidden layer and the output weights."""
        units = encoder.mask_count * len(nodes)
        lines = encoder.lines_of_inputs[0]
        return {
            "method": self.config.encoding.method,
            "masks": encoder.mask_count,
            "mask_lines": lines.tolist(),
            "hidden_units": units,
            "digital_parameters": self._parameters(problem.task, len(lines)),
            "output_weights": (units + 1) * problem.goal.outputs,
        }

    def note(self, facts: dict[str, Any]) -> str:
        """Returns the sentences that say how much of the machine is digital."""
        masks = f"{facts['masks']} {facts['method']} {'masks' if facts['masks'] > 1 else 'mask'}"
        return (
            f"With {masks}, the computer applies a linear map before the optics: "
            f"{facts['digital_parameters']:,} digital parameters, besides {facts['output_weights']:,} output "
            f"weights. The light makes {facts['hidden_units']} hidden units."
        )

    def _parameters(self, task: Task, lines: int) -> int:
        features = int(task.features.shape[1])
        components = self.components(task)
        maps = self.config.encoding.masks * self._maps_in_a_mask
        return features * (components or 0) + ((components or features) + 1) * maps * lines


class TrainedMasks(RandomMasks):
    """Phases and attenuations, trained on the model with the output weights. Its draft is random masks."""

    encoder_class = TrainedMaskEncoder
    trains_on_the_model = True
    unused_keys = (*PAPERS_KEYS, "training.rule", "training.ridge")
    replay_may_change = frozenset()
    replay_may_not_change = frozenset(
        {"training.rule", "training.ridge", "training.class_weights", "readout.nodes"}
    )
    _maps_in_a_mask = 2

    @property
    def learns(self) -> bool:
        """True, since the masks are trained on the targets."""
        return True

    @property
    def takes_rows_from_the_model(self) -> bool:
        """True, since the masks are trained on the model's nodes."""
        return True

    def needs_a_close_model(self, problem: Problem) -> bool:
        """Training leaves a margin between classes, but none around a number."""
        return problem.goal.kind == "regression"

    def fit(
        self, problem: Problem, repartition: int, model: Model, nodes: Ints, effort: float = 1.0
    ) -> Encoder:
        """Trains masks and output weights together, on one repartition's training rows."""
        task = problem.task
        rows = problem.repartitions[repartition].training
        scaling = self.scaling(problem, repartition)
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
        )
        return TrainedMaskEncoder(scaling, masks, NodeTransfer.of(model, masks.lines, nodes), readout)
