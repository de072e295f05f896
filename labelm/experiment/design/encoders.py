"""What is settled before any row is read: the repartitions, the nodes, the probes and the encoders."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from labelm import limits
from labelm.acquisition import NotRecordedError, Station
from labelm.arrays import Ints
from labelm.config import Config
from labelm.errors import InputError
from labelm.experiment.design.lit_lines import fitted_to_the_comb, without_nodes_known_to_be_dark
from labelm.experiment.design.model_check import check_model, checked_model
from labelm.experiment.design.notes import design_notes
from labelm.learning import Goal, Repartitions
from labelm.machine import Encoder, Machine, Problem
from labelm.machine.machine import Setup, order_stream
from labelm.machine.problem import draw_repartitions, make_goal, make_split
from labelm.optics import NODES
from labelm.optics.masks import lit_nodes
from labelm.results import MaskSizes
from labelm.session import Session, layout
from labelm.tasks import Task


def set_up(station: Station) -> Setup:
    """Returns the session's setup. It draws the repartitions and the order, unless the session has them."""
    config = station.config
    task = station.task
    machine = Machine.of(config)
    count = machine.repartitions_at_the_bench()
    drawn = station.decide(
        layout.REPARTITIONS, lambda: draw_repartitions(config, task, make_split(config, task), count)
    )
    goal = station.find(layout.GOAL) or make_goal(config, task, drawn.split)
    order = station.decide(layout.ORDER, lambda: order_stream(config.seed).permutation(len(task.target)))
    # A replay may ask for fewer repartitions than the session holds.
    repartitions = Repartitions(drawn.is_training[:count], drawn.split)
    return Setup(machine, Problem(task, goal, repartitions), order)


@dataclass(frozen=True, eq=False)
class Encoders:
    """The config's encoder for each repartition. They are all one, unless the encoding learns."""

    each: list[Encoder]
    sizes: MaskSizes | None
    """What a summary says of the computer's work before the optics."""
    notes: list[str]


def fit_encoders(station: Station, setup: Setup) -> Encoders:
    """Settles the design on the bench's own comb, and returns the encoders. The session keeps both."""
    machine = setup.machine
    encoding = machine.encoding
    problem = setup.problem
    design = station.decide(layout.DESIGN, partial(make_design, machine, problem))
    if not encoding.takes_rows_from_the_model:  # or else the bench is calibrated, and the plan knew its comb
        design = fitted_to_the_comb(station, machine, problem, design)

    model = station.config.bench.expected
    if encoding.takes_rows_from_the_model:
        _require_known_phase(station)
        closely = encoding.needs_a_close_model(problem)
        model = checked_model(station, check_model(station, design.nodes_on_the_bench, closely=closely))

    def fit(number: int) -> Encoder:
        if not station.can_measure:
            raise NotRecordedError
        station.announce("fitting the encoder")
        # A plan only counts steps, and so makes do with an encoder that is not trained.
        effort = 0.0 if encoding.trains_on_the_model and station.planning else 1.0
        return encoding.fit(problem, number, model, design.nodes, effort)

    def encoder(number: int) -> Encoder:
        fitted = station.decide(layout.encoder(encoding.encoder_class, number), partial(fit, number))
        return replace(fitted, learnt_from=number if encoding.learns else None)

    count = len(problem.repartitions)
    each = list(map(encoder, range(count))) if encoding.learns else [encoder(0)] * count
    encoders = described(setup, each, design.nodes)
    return replace(encoders, notes=[*design_notes(machine, problem, design, station.model), *encoders.notes])


def described(setup: Setup, encoders: list[Encoder], nodes: Ints) -> Encoders:
    """Returns the encoders, with what the computer does before the optics."""
    encoding = setup.machine.encoding
    sizes = encoding.sizes(encoders[0], setup.problem, nodes)
    note = encoders[0].digital_work or (encoding.note(sizes) if sizes else None)
    return Encoders(encoders, sizes, [each for each in (note, encoders[0].digital_last_step) if each])


def stored_encoder(session: Session, repartition: int = 0) -> Encoder | None:
    """Returns the encoder that a session holds, if it was made. None of the user's code is run."""
    return session.find(layout.encoder(Machine.of(session.config).encoding.encoder_class, repartition))


def make_design(machine: Machine, problem: Problem) -> layout.Design:
    """Returns the lines to write and to read, and the probes. Refuses what the bench could not run."""
    config = machine.config
    model = config.bench.expected
    _refuse_too_long(machine, problem.task, config.encoding.masks)
    _refuse_dark_nodes(config)
    draft = machine.encoding.draft(problem, model)
    machine.encoding.check_fits(problem.task, model)
    machine.rule.check(problem.goal)
    _refuse_too_long(machine, problem.task, draft.mask_count)  # a user's encoding sets its own number
    nodes = machine.choose_nodes(problem, model)
    design = layout.Design(draft.scaling, draft.lines_of_inputs, nodes, machine.choose_probes(problem, draft))
    return without_nodes_known_to_be_dark(config, design)


def _require_known_phase(station: Station) -> None:
    """Refuses a real run on a bench whose calibration has not measured the sign of the phase."""
    config = station.config.bench
    if config.is_real and not config.model.knows_phase:
        station.refusal_of_a_real_run = (
            "Training rows that come from the model need a calibration that knows the sign of the input "
            "filter's phase (model.knows_phase), and this bench has none. Run `labelm calibrate`, and use "
            "the bench file that it writes."
        )


def _refuse_too_long(machine: Machine, task: Task, masks: int) -> None:
    """Refuses a run that is far too long to rehearse, by a rough count of its steps."""
    config = machine.config
    training_share = config.training.train_fraction if task.is_test is None else 1 - task.is_test.mean()
    test_share = 1 - training_share
    measured_share = 0.0
    if config.training.acquire == "all" and not machine.encoding.takes_rows_from_the_model:
        measured_share += training_share
    if "digital" in config.readout.modes:
        measured_share += test_share
    if machine.encoding.learns:
        measured_share *= machine.repartitions_at_the_bench()
    steps_for_nodes = (config.readout.node_count or len(NODES)) / len(config.bench.read_ports)
    outputs = Goal.of(task).outputs
    steps_in_light = config.optical_repartitions * min(config.readout.settles or outputs, outputs)
    steps = len(task.target) * masks * (measured_share * steps_for_nodes + test_share * steps_in_light)
    if steps > limits.RUN_STEPS:
        raise InputError(
            f"This run would take {steps:,.0f} steps, over the limit of {limits.RUN_STEPS:,}. "
            "Lower task.rows, encoding.masks or readout.optical_repartitions."
        )


def _refuse_dark_nodes(config: Config) -> None:
    """Refuses more nodes than the comb has lit lines for."""
    count = config.readout.node_count or 0
    if count > len(NODES) and np.isin(lit_nodes(config.bench.expected), NODES).all():
        raise InputError(
            f"readout.nodes is {count}, but the central {len(NODES)} hold all of this comb's lit lines. "
            "Lower it, or widen the comb."
        )
