"""Fitting a design to the comb that the opening of the bench has found: a plan knows only the config's."""

from dataclasses import replace

import numpy as np

from labelm.acquisition import Station
from labelm.arrays import Ints
from labelm.config import Config, override
from labelm.experiment.design.notes import feature_power
from labelm.machine import Encoder, Machine, Problem
from labelm.optics import FAINT, TYPICAL_NODE, Model, Notches
from labelm.optics.masks import lit_nodes
from labelm.session import layout

_CLEAR = 2  # a feature's share of the comb must be this many times a node's relative noise, or scores fall
_FEW_DARK_NODES = 4  # the paper's own comb has two or three, and a bench like it keeps the paper's 31 nodes


def fitted_to_the_comb(
    station: Station, machine: Machine, problem: Problem, design: layout.Design
) -> layout.Design:
    """Returns the design with its features on lit lines, and without dark nodes. The session keeps it.

    Once a row has been read, the design stays as it is.
    """
    if not station.can_measure or station.has_measured:
        return design
    station.state()  # opens the bench
    if not station.corrects:
        return design
    encoder = _on_the_strongest_lines(station, machine, problem, design)
    if encoder:
        design = replace(design, lines=encoder.lines_of_inputs, has_moved_features=True)
        station.revise({layout.DESIGN: design, layout.encoder(type(encoder), 0): encoder})
    fewer = _without_dark_nodes(station, machine, problem, design)
    if fewer:
        station.revise({layout.DESIGN: fewer, layout.PLANNED_STEPS: _steps_left(station, design, fewer)})
    return fewer or design


def _on_the_strongest_lines(
    station: Station, machine: Machine, problem: Problem, design: layout.Design
) -> Encoder | None:
    """Returns an encoder on those lines, if a feature is lost in the noise and would fare clearly better."""
    config = machine.config
    if not design.lines.size or not config.encoding.may_move:
        return None
    noise_share = float(station.noise.sigma(TYPICAL_NODE)) / TYPICAL_NODE
    # The plan has named the features that are faint on the config's comb, and the user has chosen to go on.
    was_not_named = feature_power(config.bench.expected, design) >= FAINT
    faintest = feature_power(station.model, design).min(where=was_not_named, initial=1.0)
    if faintest >= _CLEAR * noise_share:
        return None
    encoding = Machine.of(override(config, {"encoding.placement": "strongest"})).encoding
    encoder = encoding.draft(problem, station.model)
    moved = replace(design, lines=encoder.lines_of_inputs)
    return (
        encoder if feature_power(station.model, moved).min() >= max(noise_share, _CLEAR * faintest) else None
    )


def without_nodes_known_to_be_dark(config: Config, design: layout.Design) -> layout.Design:
    """Returns the design without the nodes that a calibration has found dark, unless they are only a few."""
    dark = np.setdiff1d(design.nodes, _may_be_lit(config.bench.expected))
    if not config.bench.model.calibrated or len(dark) <= _FEW_DARK_NODES:
        return design
    return replace(design, nodes=np.setdiff1d(design.nodes, dark), dark_nodes=dark)


def _without_dark_nodes(
    station: Station, machine: Machine, problem: Problem, design: layout.Design
) -> layout.Design | None:
    """Nodes that the config's own comb leaves dark were asked for knowingly, and are alone no reason."""
    may_be_lit = _may_be_lit(station.model)
    dark = np.setdiff1d(design.nodes, may_be_lit)
    if not np.isin(dark, lit_nodes(machine.config.bench.expected)).any():
        return None
    nodes = np.intersect1d(machine.choose_nodes(problem, station.model), may_be_lit)
    return replace(design, nodes=nodes, dark_nodes=np.union1d(design.dark_nodes, dark))


def _may_be_lit(model: Model) -> Ints:
    """Returns the lit nodes, and one more on each side for the model's error."""
    lit = lit_nodes(model)
    return np.arange(lit[0] - 1, lit[-1] + 2)


def _steps_left(station: Station, planned: layout.Design, design: layout.Design) -> layout.Steps | None:
    """Returns the plan's count of steps, for a design with other notches."""
    steps = station.find(layout.PLANNED_STEPS)
    if steps is None:
        return None
    before = len(Notches(planned.nodes, station.ports).filters)
    after = len(Notches(design.nodes, station.ports).filters)
    counts = steps.counts.copy()
    for number, name in enumerate(steps.names):
        if name.startswith("hidden") and not station.config.bench.spectrometer:  # a sweep reads any number
            counts[number] = counts[number] * after // before
        elif name.startswith("response"):
            counts[number] += (after - before) * len(station.ports)
    return replace(steps, counts=counts)
