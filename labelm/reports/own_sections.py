"""The parts of a report that show a notebook's or a user's own procedure's readings."""

from collections import defaultdict
from functools import partial
from itertools import islice

import numpy as np
from matplotlib.figure import Figure

from labelm.arrays import Floats
from labelm.optics import NODES
from labelm.reports.line_figures import MOST_ROWS, line_label
from labelm.reports.page import FULL_COMB, Block, Chart, Listing, Sections, Table
from labelm.reports.readings import own_measurements
from labelm.reports.style import COLOURS, evenly, legend_below, literal, session_figure
from labelm.results import Summary
from labelm.session import Session, layout
from labelm.wording import returned_text

_MOST_FIGURES = 8


def own_sections(session: Session, summary: Summary) -> Sections:
    """Returns the sections on a user's own readings and arrays. They are empty where there are none."""
    spectra: dict[str, dict[int, Floats]] = defaultdict(dict)
    for each in own_measurements(session):
        if each.spectrum is not None:
            spectra[each.name].setdefault(each.row, each.spectrum)  # the first mask's
    charts: list[Block] = []
    for name, by_row in islice(spectra.items(), _MOST_FIGURES):
        draw = partial(_spectra_figure, session, name, np.array(list(by_row.values())))
        caption = f"{name}: {len(by_row):,} measured. {FULL_COMB}"
        charts.append(Chart(f"spectra-{len(charts) + 1}", draw, caption))
    arrays = [
        (name, " × ".join(map(str, values.shape)), np.array2string(values, precision=4, threshold=12))
        for name, values in session.get(layout.ARRAYS).items()
    ]
    returned = summary.returned
    return {
        "Returned": [] if returned is None else [returned_text(returned)],
        "Spectra": charts,
        "Stored arrays": [Table(("Name", "Shape", "Values"), arrays)],
    }


def source_blocks(session: Session) -> list[Block]:
    """Return each version of the procedure's file, with the sitting or replay that first ran it."""
    latest = session.find(layout.PROCEDURE_SOURCE)
    listings: list[Block] = [Listing("Its source", latest)] if latest else []
    for when, code in session.code_versions.items():
        file = code.get("procedure")
        if file and file.text != latest:
            latest = file.text
            listings.append(Listing(f"Its source from {when} on", latest))
    return listings


def _spectra_figure(session: Session, name: str, spectra: Floats) -> Figure:
    figure = session_figure(session, f"Spectra: {literal(name)}")
    plot = figure.add_subplot(xlabel=line_label(session))
    unit = "power (% of the full comb)"
    if len(spectra) <= len(COLOURS):
        for row, (spectrum, colour) in enumerate(zip(spectra, COLOURS, strict=False), 1):
            plot.plot(NODES, 100 * spectrum, "o-", color=colour, label=f"spectrum {row}")
        plot.set(ylabel=unit, ylim=(0, None))
        legend_below(figure)
    else:
        extent = (NODES[0] - 0.5, NODES[-1] + 0.5, len(spectra) - 0.5, -0.5)
        shown = 100 * spectra[evenly(len(spectra), MOST_ROWS)]
        figure.colorbar(plot.imshow(shown, aspect="auto", extent=extent), label=unit)
        plot.set_ylabel("spectrum, in the order of the rows")
    return figure
