"""Using less of the hidden layer than was read, as a run that read only that much would have."""

from dataclasses import replace

import numpy as np

from labelm.config import Config
from labelm.errors import InputError
from labelm.optics import Encoding
from labelm.procedures.experiment.design import choose_nodes, masked_lines
from labelm.session import Session, Values, layout, task_values


def check_subset(config: Config, session: Session) -> None:
    """`config` is the session's, with another `readout.nodes` or `encoding.masks`."""
    design, masks = session.get(layout.DESIGN), session.config.encoding.masks
    if config.encoding.masks > masks:
        raise InputError(f"encoding.masks is {config.encoding.masks}, but the session holds only {masks}.")
    if (config.readout.node_count or 0) > (read := len(design.nodes_on_the_bench)):
        raise InputError(
            f"readout.nodes is {config.readout.nodes}, but only {read} nodes were read. Take up to {read}."
        )


def subset_values(session: Session, config: Config) -> Values:
    """What takes the place of the session's design and hidden layer. Its log stays as it is."""
    design, task = session.get(layout.DESIGN), session.task
    read, scaled = (
        design.nodes_on_the_bench,
        design.scaling.apply(task.features, np.flatnonzero(design.is_training[0])),
    )
    model, count, masking = config.bench.expected, config.encoding.masks, session.find(layout.MASKING.of(0))
    if config.encoding.has_masks:
        nodes = masked_lines(config, design.scaling, scaled, model, read)[1]
    else:
        nodes = choose_nodes(
            config, model, lambda: Encoding(design.lines, config.encoding.scale).fields(scaled), read
        )
    is_part = len(nodes) < len(read) or config.encoding.has_masks
    nodes_read = read if is_part else np.empty(0, np.int64)
    return {
        **task_values(task, nodes, count),
        layout.MASKING.of(0): masking and replace(masking, masks=masking.masks.first(count)),
        layout.DESIGN: replace(design, nodes=nodes, nodes_read=nodes_read),
        layout.OPTICAL_WEIGHTS: None,
        layout.WEIGHT_FILTERS: None,
        layout.RETRAININGS: None,
    }
