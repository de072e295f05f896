"""Analysing an experiment's readings again with other settings: which can change, and what follows."""

from dataclasses import replace

import numpy as np

from labelm.config import Config, override
from labelm.errors import InputError
from labelm.experiment.design import stored_encoder
from labelm.learning import Repartitions
from labelm.machine import Machine, Problem
from labelm.machine.problem import draw_repartitions, make_goal
from labelm.session import Session, Values, layout, task_values
from labelm.wording import counted

TRAINING_KEYS = frozenset(
    {"name", "notes", "tags", "training.rule", "training.ridge", "training.class_weights"}
)
_ANALYSIS_KEYS = TRAINING_KEYS | {
    "training.repartitions",
    "readout.nodes",
    "readout.modes",
    "readout.optical_repartitions",
}
SPLIT_KEYS = frozenset({"seed", "training.train_fraction"})


def changeable_keys(session: Session) -> frozenset[str]:
    """Returns the keys whose change needs no new readings."""
    if layout.REPARTITIONS not in session:
        return frozenset()
    if layout.DESIGN not in session:  # a procedure's own layers, on which `train` can use another rule
        return TRAINING_KEYS
    machine = Machine.of(session.config)
    keys = (_ANALYSIS_KEYS | machine.encoding.replay_may_change) - machine.encoding.replay_may_not_change
    if layout.OWN_DECISIONS in session:  # they may rest on rows that a new split would test
        return keys
    # With a time or fixed split, the rows went onto the comb as the training rows scaled them.
    if machine.measures_every_row and session.get(layout.REPARTITIONS).split.is_test is None:
        keys |= SPLIT_KEYS
    return keys


def checked(session: Session, config: Config) -> Config:
    """Returns the config to replay with, or refuses one that the session has no readings for."""
    before = Machine.of(session.config)
    read = before.repartitions_at_the_bench()
    if Machine.of(config).repartitions_at_the_bench() > read and before.encoding.learns:
        raise InputError(
            f"training.repartitions cannot rise above {read}: each repartition needs an encoder and "
            "readings of its own."
        )
    design = session.find(layout.DESIGN)
    if design is None or not (_is_narrowed(session, config) or len(design.nodes_read)):
        return config
    masks = session.config.encoding.masks
    if config.encoding.masks > masks:
        raise InputError(f"encoding.masks is {config.encoding.masks}, but the session holds only {masks}.")
    nodes = len(design.nodes_on_the_bench)
    if (config.readout.node_count or 0) > nodes:
        raise InputError(
            f"readout.nodes is {config.readout.nodes}, but only "
            f"{counted(nodes, 'node was', 'nodes were')} read. Take up to {nodes}."
        )
    if "digital" not in session.config.readout.modes:
        raise InputError(
            "readout.nodes and encoding.masks cannot change: this session read its test rows only in "
            "light, so it holds no nodes for them."
        )
    return override(config, {"readout.modes": "digital"})


def adopt(session: Session, config: Config) -> None:
    """Changes the session in memory to what a run with this config would have made of the same log."""
    before = session.config
    stored = session.get(layout.REPARTITIONS)
    machine = Machine.of(config)
    drawn = draw_repartitions(config, session.task, stored.split, machine.repartitions_at_the_bench())
    if (config.seed, config.training.train_fraction) == (before.seed, before.training.train_fraction):
        drawn = Repartitions(
            np.concatenate([stored.is_training, drawn.is_training[len(stored) :]]), stored.split
        )
    session.put({layout.REPARTITIONS: drawn})
    if _is_narrowed(session, config):
        problem = Problem(session.task, make_goal(config, session.task, drawn.split), drawn)
        session.put(_narrowed(session, machine, problem))
    session.reconfigure(config)


def _is_narrowed(session: Session, config: Config) -> bool:
    before = session.config
    return config.readout.nodes != before.readout.nodes or config.encoding.masks != before.encoding.masks


def _narrowed(session: Session, machine: Machine, problem: Problem) -> Values:
    """Returns what takes the place of the session's design and hidden layer. Its log stays as it is."""
    config = machine.config
    design = session.get(layout.DESIGN)
    read = design.nodes_on_the_bench
    nodes = machine.choose_nodes(problem, config.bench.expected, among=read)
    as_read = stored_encoder(session)
    encoder = as_read and as_read.with_masks(config.encoding.masks)
    is_part = len(nodes) < len(read) or bool(machine.encoding.replay_may_change)  # it may lack masks
    return {
        **task_values(problem.task, nodes, encoder.mask_count if encoder else 1),
        layout.encoder(machine.encoding.encoder_class, 0): encoder,
        layout.DESIGN: replace(design, nodes=nodes, nodes_read=read if is_part else np.empty(0, np.int64)),
        layout.OPTICAL_WEIGHTS: None,
        layout.WEIGHT_FILTERS: None,
        layout.RETRAININGS: None,
    }
