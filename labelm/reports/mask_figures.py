"""What the masks write onto the comb."""

import numpy as np
from matplotlib.figure import Figure

from labelm.arrays import Floats
from labelm.machine import Encoder, Machine
from labelm.optics import SPAN, Fields
from labelm.reports.line_figures import MOST_ROWS
from labelm.reports.style import evenly, literal, plot_grid, session_figure
from labelm.session import Session

MOST_MASKS = 4
_MOST_TICKS = 7
_ROUNDING_DB = 1e-6  # a mask of phase alone has no more attenuation than this
_DARKEST_FIELD = 1e-3  # 60 dB, which blocks a line


def mask_figure(session: Session, encoder: Encoder, mask: int) -> Figure:
    """Returns, for one mask, how each input moves each line, and the spread of what the rows write."""
    task = session.task
    rows = evenly(len(task.features), MOST_ROWS)
    lines = encoder.lines_of_inputs[0]
    fields = encoder.fields(encoder.inputs(task.features, rows))[:, mask, lines + SPAN]
    written = _written(fields)
    figure = session_figure(session, f"Mask {mask}" if encoder.mask_count > 1 else "The input filter")
    plots = plot_grid(figure, len(encoder.linear_maps) + len(written))

    names = Machine.of(session.config).encoding.input_names(task)
    deviation = encoder.scaling.apply(task.features, rows).std(axis=0)
    extent = (lines[0] - 0.5, lines[-1] + 0.5, len(names) - 0.5, -0.5)
    ticks = evenly(len(names), _MOST_TICKS)
    for plot, (title, slopes) in zip(plots, encoder.linear_maps.items(), strict=False):
        moves = slopes[:, mask] * deviation[:, None]
        largest = np.abs(moves).max() or 1.0
        image = plot.imshow(moves, "RdBu", aspect="auto", vmin=-largest, vmax=largest, extent=extent)
        figure.colorbar(image, aspect=14, pad=0.02)
        plot.set(title=title, xlabel="line k")
        plot.set_yticks(ticks, [literal(names[tick], 14) for tick in ticks])
    for plot, (unit, values) in zip(plots[-len(written) :], written.items(), strict=True):
        low, middle, high = np.percentile(values, (5, 50, 95), axis=0)
        plot.fill_between(lines, low, high, alpha=0.25, lw=0, step="mid")
        plot.step(lines, middle, where="mid", linewidth=1)
        plot.set(title="as sent to the filter", xlabel="line k", ylabel=unit)
    return figure


def _written(fields: Fields) -> dict[str, Floats]:
    """Returns the phase, after the attenuation if there is any."""
    attenuation_db = -20 * np.log10(np.maximum(np.abs(fields), _DARKEST_FIELD))
    # Each line's phase is taken around its mean, so that its spread does not wrap around.
    mean_rad = np.unwrap(np.angle(fields.mean(axis=0)))
    phase_rad = mean_rad + np.angle(fields * np.exp(-1j * mean_rad))
    if attenuation_db.max() > _ROUNDING_DB:
        return {"attenuation (dB)": attenuation_db, "phase (rad)": phase_rad}
    return {"phase (rad)": phase_rad}
