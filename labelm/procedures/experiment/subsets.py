"""Using less of the hidden layer than was read, as a run that read only that much would have."""

from dataclasses import replace

import numpy as np

from labelm.config import Config
from labelm.errors import InputError
from labelm.procedures.experiment.design import choose_nodes
from labelm.session import Session, Values, layout, task_values


def check_subset(config: Config, design: layout.Design) -> None:
    """`config` is the session's, with another `readout.nodes`."""
    if config.readout.nodes > (read := len(design.nodes_on_the_bench)):
        raise InputError(
            f"readout.nodes is {config.readout.nodes}, but only {read} nodes were read. Take up to {read}."
        )


def subset_values(session: Session, config: Config) -> Values:
    """What takes the place of the session's design and hidden layer. Its log stays as it is."""
    design, task = session.get(layout.DESIGN), session.task
    read, scaled = design.nodes_on_the_bench, design.scaling.apply(task.features[design.is_training[0]])
    nodes = choose_nodes(config, design.lines, scaled, read)
    nodes_read = read if len(nodes) < len(read) else np.empty(0, np.int64)
    return {
        **task_values(task, nodes),
        layout.DESIGN: replace(design, nodes=nodes, nodes_read=nodes_read),
        layout.OPTICAL_WEIGHTS: None,
        layout.WEIGHT_FILTERS: None,
        layout.RETRAININGS: None,
    }
