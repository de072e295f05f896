"""The parts of a report that show a notebook's or a user's own procedure's readings."""

import json
from itertools import islice

import numpy as np
from matplotlib.figure import Figure

from labelm.arrays import Floats
from labelm.lifecycle import Summary
from labelm.optics import NODES
from labelm.reports.line_figures import MOST_ROWS, line_label
from labelm.reports.own_readings import some_spectra
from labelm.reports.page import Block, Chart, Listing, Sections, Table
from labelm.reports.style import (
    COLOURS,
    legend_beside,
    new_figure,
)
from labelm.session import Session, layout

_MOST_FIGURES = 8


def own_sections(session: Session, summary: Summary) -> Sections:
    """Returns the sections on a user's own readings, arrays and code. They are empty where there are none."""
    charts: list[Block] = []
    for name, count, spectra in islice(some_spectra(session, MOST_ROWS), _MOST_FIGURES):
        figure = _spectra_figure(session, spectra, count)
        charts.append(Chart(f"spectra-{len(charts) + 1}", figure, f"{name}: {count:,} measured."))
    arrays = [
        (name, " × ".join(map(str, values.shape)), np.array2string(values, precision=4, threshold=12))
        for name, values in session.get(layout.ARRAYS).items()
    ]
    returned = summary.get("returned")
    return {
        "Returned": [] if returned is None else [json.dumps(returned, ensure_ascii=False)[:2000]],
        "Spectra": charts,
        "Stored arrays": [Table(("Name", "Shape", "Values"), arrays)] if arrays else [],
        "Procedure": _sources(session),
    }


def _sources(session: Session) -> list[Block]:
    """Return each version of the procedure's file, with the sitting that first ran it."""
    latest = session.find(layout.PROCEDURE_SOURCE)
    listings: list[Block] = [Listing("Its source", latest)] if latest else []
    for number in range(len(session.sittings)):
        file = session.code_of(number).get("procedure")
        if file and file.text != latest:
            latest = file.text
            listings.append(Listing(f"Its source from sitting {number + 1} on", latest))
    return listings


def _spectra_figure(session: Session, spectra: Floats, rows: int) -> Figure:
    figure = new_figure("Spectra", 3.0, simulated=session.simulated)
    plot, unit = figure.add_subplot(xlabel=line_label(session)), "power (% of the open reading)"
    if len(spectra) <= len(COLOURS):
        for row, (spectrum, colour) in enumerate(zip(spectra, COLOURS, strict=False)):
            plot.plot(NODES, 100 * spectrum, "o-", color=colour, ms=3, lw=1, label=f"row {row}")
        plot.set(ylabel=unit, ylim=(0, None))
        legend_beside(figure)
    else:
        extent = (NODES[0] - 0.5, NODES[-1] + 0.5, rows - 0.5, -0.5)
        figure.colorbar(
            plot.imshow(100 * spectra, aspect="auto", extent=extent),
            label=unit,
        )
        plot.set_ylabel("row")
    return figure
