"""What the user should know about a design, before the run and beside its results."""

from collections.abc import Iterator

from labelm.arrays import Floats
from labelm.config import Config
from labelm.machine import Machine, Problem
from labelm.machine.problem import tuning_notes
from labelm.optics import FAINT, NODES, FeatureLines, Model
from labelm.session.layout import Design
from labelm.wording import counted


def design_notes(machine: Machine, problem: Problem, design: Design, model: Model) -> Iterator[str]:
    """Yields the notes, each a sentence or two. `model` is the bench as well as it is known."""
    if not machine.config.bench.has_photodiodes:
        yield "This bench has no photodiodes, so there is no optical readout. The result is digital only."
    yield from _on_a_single_split(machine.config, problem, design)
    yield from _on_the_encoding(machine, problem, design, model)
    yield from _on_the_nodes(machine.config, design)
    yield from tuning_notes(machine.config, problem)


def feature_power(model: Model, design: Design) -> Floats:
    """Returns the share of the comb's power that each feature acts on."""
    return FeatureLines(design.lines).feature_power(model)


def _on_a_single_split(config: Config, problem: Problem, design: Design) -> Iterator[str]:
    split = problem.repartitions.split
    if split.is_test is None:
        return
    outside = design.scaling.is_outside(problem.task.features[split.is_test]).any(axis=1).sum()
    if outside:
        clipped = ", and are clipped to it" if design.scaling.clips else ""
        rows = counted(outside, "test row has", "test rows have")
        yield f"{rows} a feature beyond the training rows' range{clipped}."
    if config.optical_repartitions > 1:
        yield f"A {split.kind} split has one repartition, so one is read out in light."


def _on_the_encoding(machine: Machine, problem: Problem, design: Design, model: Model) -> Iterator[str]:
    config = machine.config
    encoding = machine.encoding
    task = problem.task
    components = encoding.components(task)
    if components:
        yield (
            f"The {len(task.feature_names)} features are reduced to {components} principal components. "
            "The best linear rule and the SVM see all of them."
        )
    if design.has_moved_features:
        yield (
            f"With {config.encoding.placement} placement, a feature would have been on lines so faint that "
            "it was lost in this bench's noise. So the features are on the comb's strongest lines. "
            "encoding.may_move: false would have kept them in place."
        )
    shares = zip(encoding.input_names(task), feature_power(model, design).tolist(), strict=True)
    faint = [f"{name} ({share:.2%})" for name, share in shares if share < FAINT]
    if faint:
        yield (
            f"On faint lines, with this share of the comb's power: {', '.join(faint)}. "
            "That can cost accuracy. Try encoding.placement: strongest, or another encoding.repeat or order."
        )
    unused = encoding.changed_unused_keys()
    if unused:
        yield f"With encoding.method: {config.encoding.method}, these are not used: {', '.join(unused)}."
    probes = encoding.probe_count(task)
    if config.training.acquire == "probe" and probes and not len(design.probes):
        yield (
            f"Probe training would save nothing: it takes {probes} rows, and there are "
            f"{len(problem.repartitions[0].training)} training rows. Every row is measured."
        )


def _on_the_nodes(config: Config, design: Design) -> Iterator[str]:
    if len(design.dark_nodes):
        yield (
            f"This comb is so narrow that {len(design.dark_nodes)} of the nodes are dark. "
            f"They are not read, which leaves {len(design.nodes_on_the_bench)}."
        )
    elif len(design.nodes) < len(NODES) and config.bench.is_real and not config.bench.model.calibrated:
        yield "The nodes are chosen on a model that is not calibrated. Run `labelm calibrate` first."
    if len(design.nodes_read):
        masks = f", under {config.encoding.masks} of the masks" if config.encoding.masks > 1 else ""
        yield (
            f"This analysis uses {len(design.nodes)} of the {len(design.nodes_read)} nodes that were read"
            f"{masks}. It is digital only: optical weights for those nodes would need new readings."
        )
