"""What a report shows of a machine's capacity."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from labelm.learning.capacity import Capacities
from labelm.lifecycle import Summary
from labelm.reports.page import Chart, Headline, Sections
from labelm.reports.style import COLOURS, is_narrow, new_figure
from labelm.session import Session, layout
from labelm.wording import capacity_lines, capacity_text


def capacity_headlines(summary: Summary) -> list[Headline]:
    """Returns the total with what it rests on, if the session has one."""
    if "capacity" not in summary:
        return []
    details = [line[0].upper() + line[1:] for line in capacity_lines(summary["capacity"])]
    return [Headline("Capacity", capacity_text(summary["capacity"]), details)]


def capacity_sections(session: Session) -> Sections:
    """Returns the figure of the capacity, if the session has one."""
    found = session.find(layout.CAPACITIES)
    if found is None:
        return {}
    caption = (
        "Each degree's capacity is the sum over its targets, and cannot exceed their number. The principal "
        "components are those of the training rows, and their spread is that on the test rows. "
        "One counts if it lies above the dashes, which follow from the repeated rows."
    )
    return {"Capacity": [Chart("capacity", _capacity_figure(found, simulated=session.simulated), caption)]}


def _capacity_figure(found: Capacities, *, simulated: bool) -> Figure:
    title = f"Capacity {found.capacity.sum():.1f}"
    figure = new_figure(title, 4.6 if is_narrow() else 3.0, simulated=simulated)
    by_degree, components = figure.subplots(*((2, 1) if is_narrow() else (1, 2)))

    degrees = np.arange(1, len(found.by_degree) + 1)
    bars = by_degree.bar(degrees, found.by_degree, color=COLOURS[0])
    labels = [f"{capacity:.1f}" if capacity else "" for capacity in found.by_degree]
    by_degree.bar_label(bars, labels, size="small")
    by_degree.set(xticks=degrees, xlabel="degree", ylabel="capacity")
    by_degree.margins(y=0.12)
    by_degree.set_ylim(bottom=0)

    numbers = np.arange(1, len(found.variance) + 1)
    components.plot(
        numbers, np.sqrt(found.variance), "o", color=COLOURS[0], markersize=3.5, label="test rows"
    )
    if found.noise_variance.any():
        components.plot(
            numbers, np.sqrt(found.noise_variance), "x", color="0.4", markersize=3.5, label="noise"
        )
        components.plot(numbers, np.sqrt(found.noise_bar), "--", color="0.4", linewidth=1, label="to count")
    if found.variance.any():
        components.set_yscale("log")
    components.set(xlabel="principal component", ylabel="spread (share of the open light)")
    components.xaxis.set_major_locator(MaxNLocator(integer=True))
    components.legend()
    return figure
