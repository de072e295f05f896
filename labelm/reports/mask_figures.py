"""What the masks write onto the comb."""

import numpy as np
from matplotlib.figure import Figure

from labelm.learning import Masking
from labelm.procedures.experiment import encoded_names
from labelm.reports.line_figures import MOST_ROWS, line_label
from labelm.reports.style import evenly, literal, new_figure
from labelm.session import Session

MOST_MASKS = 4
_MOST_TICKS = 10


def masks_figure(session: Session, masking: Masking) -> Figure:
    """For each mask: how each input moves each line, and the spread of what the rows write."""
    masks, task = masking.masks.first(MOST_MASKS), session.task
    scaled = masking.scaling.apply(task.features, evenly(len(task.features), MOST_ROWS))
    names, lines = encoded_names(session.config, task), masks.lines
    maps = {"phase (rad)": masks.phase_rad[:-1]}
    attenuation_db = -20 * np.log10(masks.amplitudes(scaled))
    if masks.opening is not None:
        maps["opening (logit of the field)"] = masks.opening[:-1]
    figure = new_figure("The masks", 0.7 + 2.1 * len(masks), simulated=session.simulated)
    plots = figure.subplots(len(masks), len(maps) + 1, sharex=True, squeeze=False)
    extent, ticks = (lines[0] - 0.5, lines[-1] + 0.5, len(names) - 0.5, -0.5), evenly(len(names), _MOST_TICKS)
    for number, (*panels, last) in enumerate(plots):
        for plot, (title, slopes) in zip(panels, maps.items(), strict=True):
            moves = slopes[:, number] * scaled.std(axis=0)[:, None]
            largest = np.abs(moves).max() or 1.0
            image = plot.imshow(moves, "RdBu", aspect="auto", vmin=-largest, vmax=largest, extent=extent)
            figure.colorbar(image, aspect=14, pad=0.02)
            plot.set(title=f"mask {number}: {title}", yticks=[])
        panels[0].set_yticks(ticks, [literal(names[tick], 14) for tick in ticks])
        written, label = attenuation_db, "attenuation (dB)"
        if masks.opening is None:
            written, label = masks.phases_rad(scaled), "phase (rad)"
        low, middle, high = np.percentile(written[:, number], (5, 50, 95), axis=0)
        last.fill_between(lines, low, high, alpha=0.25, lw=0, step="mid")
        last.step(lines, middle, where="mid", linewidth=1)
        last.set_title(f"written {label}")
    for plot in plots[-1]:
        plot.set_xlabel(line_label(session))
    return figure
