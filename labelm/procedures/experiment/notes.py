"""What the user should know about a design, before the run and beside its results."""

from operator import attrgetter

import numpy as np

from labelm.arrays import Floats
from labelm.config import Config, EncodingConfig, TrainingConfig
from labelm.optics import FAINT, NODES, Encoding
from labelm.procedures.experiment.design import encoded_names, fingerprint, probe_count
from labelm.procedures.experiment.masks import components
from labelm.session.layout import Design
from labelm.tasks import Task


def design_notes(config: Config, task: Task, design: Design) -> list[str]:
    notes = [*task.notes, *design.split.notes]
    if (is_test := design.split.is_test) is not None:
        beyond = np.abs(design.scaling.unclipped(task.features[is_test]) - 0.5) > 0.5 + 1e-9
        if clipped := beyond.any(axis=1).sum():
            notes.append(
                f"{clipped} test rows have a feature beyond the training rows' range, and are clipped to it."
            )
        if config.optical_repartitions > 1:
            notes.append(f"A {design.split.kind} split has one repartition, so one is read out in light.")
    if count := components(config, task):
        notes.append(
            f"The {len(task.feature_names)} features are reduced to {count} principal "
            "components. The baselines see all of them."
        )
    shares = zip(encoded_names(config, task), feature_power(config, design).tolist(), strict=True)
    if faint := {name: share for name, share in shares if share < FAINT}:
        listed = ", ".join(f"{name} ({share:.2%})" for name, share in faint.items())
        notes.append(
            f"On faint lines, with this share of the comb's power: {listed}. "
            "Another encoding.repeat, placement or order may serve them better."
        )
    if unused := unused_keys(config):
        notes.append(f"With {config.encoding.method} masks, these are not used: {', '.join(unused)}.")
    if config.training.acquire == "probe" and not len(design.probes) and not config.encoding.has_masks:
        notes.append(
            f"Probe training would save nothing: it takes {probe_count(len(design.lines))} rows, and "
            f"there are {design.is_training[0].sum()} training rows. Every row is measured."
        )
    if len(design.nodes) < len(NODES) and config.bench.is_real and not config.bench.model.calibrated:
        notes.append(
            "The nodes are chosen on a model that is not calibrated. `labelm calibrate` would mend that."
        )
    if len(design.nodes_read):
        masks = f", under {config.encoding.masks} of the masks" if config.encoding.has_masks else ""
        notes.append(
            f"This analysis uses {len(design.nodes)} of the {len(design.nodes_read)} nodes that were read"
            f"{masks}. It is digital only: optical weights for those nodes would need new readings."
        )
    if tuned_on := config.training.tuned_on:
        unseen = len(design.is_training[: config.repartitions]) == 1 and tuned_on == fingerprint(
            task.features[design.is_training[0]]
        )
        notes.append(
            "These settings were tuned on the training rows; the search saw no test row."
            if unseen
            else "These settings were tuned, and the search may have seen some of these test rows: "
            "the score can be too good."
        )
    return notes


def inert_keys(config: Config) -> tuple[str, ...]:
    """The settings that this encoding has no use for."""
    papers = tuple(f"encoding.{key}" for key in ("repeat", "scale", "placement", "order"))
    rules = ("training.rule", "training.ridge") if config.encoding.method == "trained" else ()
    return papers + rules if config.encoding.has_masks else ()


def unused_keys(config: Config) -> list[str]:
    """Those of them that differ from their defaults."""
    usual = config.model_copy(update={"encoding": EncodingConfig(), "training": TrainingConfig()})
    return [key for key in inert_keys(config) if attrgetter(key)(config) != attrgetter(key)(usual)]


def feature_power(config: Config, design: Design) -> Floats:
    return Encoding(design.lines).feature_power(config.bench.expected)
