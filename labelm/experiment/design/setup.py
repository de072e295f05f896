"""The config's machine, and its task with the repartitions, as a session holds them."""

from labelm.acquisition import Station
from labelm.learning import Repartitions
from labelm.machine import Machine, Problem
from labelm.machine.machine import Setup, order_stream
from labelm.machine.problem import draw_repartitions, make_goal, make_split
from labelm.session import layout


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
