"""What a report shows of a machine's capacity."""

from functools import partial

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from labelm.learning.capacity import Capacities
from labelm.reports.page import Chart, Sections
from labelm.reports.style import COLOURS, plot_grid, session_figure
from labelm.session import Session, layout


def capacity_sections(session: Session) -> Sections:
    """Returns the figure of the capacity, if the session has one."""
    found = session.find(layout.CAPACITIES)
    if found is None:
        return {}
    caption = (
        "The capacity is how many polynomials of the inputs a linear readout recovers from the nodes, "
        "here by their degree. It counts what the encoding computes too. The second plot has the nodes' "
        "principal components, found on the training rows, with their standard deviation on the test rows."
    )
    if found.noise_variance.any():
        caption += (
            " Those above the dashes stand out of the noise, which is known from rows that were read twice."
        )
    return {"Capacity": [Chart("capacity", partial(_capacity_figure, session, found), caption)]}


def _capacity_figure(session: Session, found: Capacities) -> Figure:
    figure = session_figure(session, f"Capacity {found.capacity.sum():.1f}")
    by_degree, components = plot_grid(figure, 2)

    degrees = np.arange(1, len(found.by_degree) + 1)
    bars = by_degree.bar(degrees, found.by_degree, color=COLOURS[0])
    labels = [f"{capacity:.1f}" if capacity else "" for capacity in found.by_degree]
    by_degree.bar_label(bars, labels, size="small")
    by_degree.set(xticks=degrees, xlabel="degree of the polynomial", ylabel="capacity")
    by_degree.margins(y=0.12)
    by_degree.set_ylim(bottom=0)

    numbers = np.arange(1, len(found.variance) + 1)
    components.plot(numbers, np.sqrt(found.variance), "o", color=COLOURS[0], label="signal")
    if found.noise_variance.any():
        components.plot(numbers, np.sqrt(found.noise_variance), "x", color="0.4", label="noise")
        components.plot(numbers, np.sqrt(found.noise_bar), "--", color="0.4", label="noise threshold")
    if found.variance.any():
        components.set_yscale("log")
    components.set(xlabel="principal component", ylabel="s.d. (full comb = 1)")
    components.xaxis.set_major_locator(MaxNLocator(integer=True))
    components.legend()
    return figure
