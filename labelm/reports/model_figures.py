"""The measured hidden layer against the one that the bench's model gives for the same rows."""

import numpy as np
from matplotlib.figure import Figure

from labelm.acquisition import Recording, Station
from labelm.arrays import Floats
from labelm.experiment.design import stored_encoder
from labelm.experiment.hidden_layer import NodeReader
from labelm.reports.line_figures import MOST_ROWS, decibels, line_label
from labelm.reports.output_figures import MOST_POINTS
from labelm.reports.readings import measured_rows
from labelm.reports.style import COLOURS, GREY, evenly, legend_on_top, plot_grid, session_figure
from labelm.session import Session, layout
from labelm.wording import counted

_FLOOR_DB = -50


def measured_and_modelled(session: Session) -> tuple[Floats, Floats]:
    """Returns both as rows × nodes. The model is the bench file's, and is not fitted to these rows."""
    rows = np.flatnonzero(measured_rows(session))
    rows = rows[evenly(len(rows), MOST_ROWS)]
    encoder = stored_encoder(session)
    assert encoder is not None
    reader = NodeReader.of_the_design(Station(Recording(session)), encoder)
    modelled = reader.modelled(session.config.bench.expected, encoder.inputs(session.task.features, rows))
    return session.get(layout.HIDDEN)[rows], modelled


def model_figure(session: Session) -> Figure:
    """Returns the figure of the measured nodes against the model's."""
    measured, modelled = measured_and_modelled(session)
    figure = session_figure(session, "Nodes against the model")
    profile, plot = plot_grid(figure, 2)
    lines = session.get(layout.HIDDEN_LINES)
    masks = session.get(layout.HIDDEN_MASKS)
    first = masks == 0
    kind = "calibrated" if session.config.bench.model.calibrated else "uncalibrated"
    read = 100 * measured[:, first]
    profile.bar(lines[first], 100 * modelled[:, first].mean(axis=0), color="#c3c7cd", label=f"{kind} model")
    label = "read (simulated)" if session.simulated else "measured"
    profile.plot(lines[first], read.mean(axis=0), "o", color=COLOURS[0], ms=3.5, label=label, clip_on=False)
    profile.set(xlabel=line_label(session), ylabel="power (% of the full comb)")
    profile.set_title(f"mean of {counted(len(measured), 'row')}" + (", first mask" if masks.any() else ""))
    legend_on_top(profile)

    shown = np.random.default_rng(0).permutation(measured.size)[:MOST_POINTS]
    x = decibels(modelled.flat[shown], _FLOOR_DB)
    y = decibels(measured.flat[shown], _FLOOR_DB)
    ends = [min(x.min(), y.min()), max(x.max(), y.max())]
    plot.plot(ends, ends, color=GREY, linewidth=0.8)
    plot.plot(x, y, "o", color=COLOURS[0], ms=2.5, alpha=0.4, mew=0)
    plot.set(xlabel="model (dB, full comb = 0)", ylabel=f"{label.split()[0]} (dB)")
    miss = np.linalg.norm(measured - modelled) / np.linalg.norm(measured)
    plot.set_title(f"r.m.s. difference {100 * miss:.1f} %")
    return figure
