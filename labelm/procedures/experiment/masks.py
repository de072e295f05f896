"""The masks of an experiment: made once, kept in the session, and owned up to beside every result."""

from functools import partial
from typing import Any

import numpy as np

from labelm.acquisition import Bench, NotRecordedError
from labelm.arrays import Floats, Ints
from labelm.config import Config
from labelm.errors import InputError
from labelm.learning import Goal, Masking, Scaling
from labelm.learning.masking import draw_masks, learn_masks, mask_components, mask_scaling
from labelm.learning.networks import random_network, trained_network
from labelm.optics import Model
from labelm.optics.masks import written_lines
from labelm.procedures.experiment.model_check import check_model, checked_model
from labelm.session import layout
from labelm.tasks import Task


def components(config: Config, task: Task) -> int | None:
    """How many principal components go onto the comb, if the features themselves do not."""
    asked = config.task.components
    return mask_components(task.features.shape[1], asked) if config.encoding.has_masks else asked


def scaling_on(config: Config, task: Task, rows: Ints) -> Scaling:
    """For masks, from these training rows."""
    refuse_components(config, task, len(rows))
    return mask_scaling(task.features, rows, components(config, task))


def refuse_components(config: Config, task: Task, rows: int) -> None:
    if (asked := config.task.components or 0) > (most := min(rows, task.features.shape[1])):
        raise InputError(f"task.components is {asked}, but the table allows {most}. Lower it.")


def digital_parameters(config: Config, task: Task, model: Model) -> int:
    """`Masking.parameters`, without making the masks."""
    features, reduced = int(task.features.shape[1]), components(config, task)
    maps = config.encoding.masks * (2 if config.encoding.method == "trained" else 1)
    return features * (reduced or 0) + ((reduced or features) + 1) * maps * len(written_lines(model))


def make_masking(
    config: Config,
    task: Task,
    goal: Goal,
    rows: Ints,
    scaling: Scaling,
    model: Model,
    nodes: Ints,
    effort: float = 1.0,
) -> Masking:
    """Nothing but the training `rows` has a part in it."""
    scaled, count = scaling.apply(task.features, rows), config.encoding.masks
    if config.encoding.method == "random":
        return draw_masks(scaling, scaled, model, count, config.seed)
    return learn_masks(scaling, scaled, task.target[rows], goal, model, nodes, count, config.seed, effort)


def settle_masks(bench: Bench, goal: Goal) -> None:
    """Before any row is read. A plan only counts steps, and so makes do with masks that are not trained."""
    config, design, task = bench.config, bench.get(layout.DESIGN), bench.task
    model = config.bench.expected
    if config.leans_on_phase:
        closely = config.encoding.method == "random" or goal.kind == "regression"
        model = checked_model(bench, check_model(bench, design.nodes_on_the_bench, closely=closely))

    def make(number: int) -> Masking:
        if not bench.can_measure:
            raise NotRecordedError
        bench.announce("making the masks")
        rows = np.flatnonzero(design.is_training[number])
        scaling = scaling_on(config, task, rows) if number else design.scaling
        return make_masking(config, task, goal, rows, scaling, model, design.nodes, float(not bench.planning))

    for number in range(mask_sets(config, design)):
        bench.decide(layout.MASKING.of(number), partial(make, number))


def mask_sets(config: Config, design: layout.Design) -> int:
    """Each repartition has trained masks of its own. All else serves every repartition."""
    return len(design.is_training[: config.repartitions]) if config.encoding.method == "trained" else 1


def phase_refusal(config: Config) -> str | None:
    """Why the experiment cannot run on its real bench, if so."""
    if not config.leans_on_phase or not config.bench.is_real or config.bench.model.knows_phase:
        return None
    what = "Trained masks" if config.encoding.method == "trained" else "Masks with training.acquire: probe"
    return (
        f"{what} need a calibration that knows the sign of the input filter's phase (model.knows_phase), "
        "and this bench has none. Run `labelm calibrate`, and use the bench file that it writes."
    )


def network_predictions(
    config: Config,
    task: Task,
    goal: Goal,
    scaling: Scaling,
    units: int,
    pair: tuple[Ints, Ints],
    together: Ints | None,
) -> Floats:
    """What the masks' digital rival, trained on the first rows of `pair`, says of the second."""
    scaled, tests = (scaling.apply(task.features, rows) for rows in pair)
    problem = scaling, scaled, task.target[pair[0]], goal, units, config.seed, tests
    if config.encoding.method == "trained":
        return trained_network(*problem)
    return random_network(*problem, config.training.rule, together)


def mask_facts(config: Config, masking: Masking, nodes: Ints, goal: Goal) -> dict[str, Any]:
    """For a summary or a plan."""
    units = len(masking.masks) * len(nodes)
    return {
        "method": config.encoding.method,
        "masks": len(masking.masks),
        "hidden_units": units,
        "digital_parameters": masking.parameters,
        "output_weights": (units + 1) * goal.outputs,
    }


def mask_note(facts: dict[str, Any]) -> str:
    masks = f"{facts['masks']} {facts['method']} mask{'s' if facts['masks'] > 1 else ''}"
    rival = "trained as the masks are" if facts["method"] == "trained" else "random like the masks"
    return (
        f"With {masks}, the computer applies a linear map before the optics: "
        f"{facts['digital_parameters']:,} digital parameters, besides {facts['output_weights']:,} output "
        f"weights. The light makes {facts['hidden_units']} hidden units. The digital network has as many, "
        f"{rival}."
    )
