"""What lies along the comb's lines: the encoding, the hidden layer, the weights and their filters."""

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from labelm.acquisition import Recording, Station
from labelm.arrays import Floats, Ints
from labelm.experiment.design import stored_encoder
from labelm.experiment.hidden_layer import NodeReader
from labelm.machine import Encoder, Machine
from labelm.optics import LINES, NODES, SPAN, Fields, Filter, Model
from labelm.reports.output_figures import MOST_POINTS
from labelm.reports.readings import measured_rows, output_names, output_sizes, readout_weights
from labelm.reports.style import (
    COLOURS,
    GREY,
    MARKERS,
    PALE,
    evenly,
    legend_below,
    legend_on_top,
    literal,
    plot_grid,
    session_figure,
)
from labelm.session import Session, layout
from labelm.wording import counted

MOST_ROWS = 300

_FLOOR_DB = -40
_PERCENT = "power\ntransmission (%)"
_MOST_BARS_A_LINE = 3
_MOST_TICKS = 12
MOST_MASKS = 4
_MOST_INPUT_TICKS = 7
_ROUNDING_DB = 1e-6  # a mask of phase alone has no more attenuation than this
_DARKEST_FIELD = 1e-3  # 60 dB, which blocks a line
_SCATTER_FLOOR_DB = -50


def comb_figure(session: Session, model: Model) -> Figure:
    """Draws this model's comb, with the lines that carry each feature."""
    config = session.config
    carriers = session.get(layout.DESIGN).lines
    names = Machine.of(config).encoding.input_names(session.task)
    reach = int(np.clip(np.abs(carriers).max() + 1, NODES[-1], SPAN))
    lines = np.arange(-reach, reach + 1)
    percent = 100 * model.comb_power(lines)
    figure = session_figure(session, "The comb, and the encoding")
    plot = figure.add_subplot()
    width = 35 * figure.get_figwidth() / len(lines)
    plot.vlines(lines, 0, percent, color="#c3c7cd", linewidth=width, label="no feature")
    for number, (name, its_lines) in enumerate(zip(names, carriers, strict=True)):
        is_carrier = np.isin(lines, its_lines)
        colour = COLOURS[number % len(COLOURS)]
        label = f"{number + 1}  {literal(name)}"
        plot.vlines(lines[is_carrier], 0, percent[is_carrier], color=colour, linewidth=width, label=label)
        for top in zip(lines[is_carrier], percent[is_carrier], strict=True):
            plot.annotate(str(number + 1), top, (0, 2), textcoords="offset points", ha="center", size="small")
    plot.set(xlabel=line_label(session), ylabel="power (% of the comb)", ylim=(0, 1.12 * percent.max()))
    if len(names) <= len(COLOURS):
        legend_below(figure)
    return figure


def hidden_figure(session: Session) -> Figure:
    """Returns the figure of the measured nodes: their mean, and a map of the rows."""
    task = session.task
    rows = np.flatnonzero(measured_rows(session))
    rows = rows[np.argsort(task.target_columns[rows, 0], kind="stable")]
    shown = rows[evenly(len(rows), MOST_ROWS)]
    lines = _first_lines(session)
    power_db = decibels(session.get(layout.HIDDEN)[shown, : len(lines)], _FLOOR_DB)
    figure = session_figure(session, "The hidden layer")
    profile, plot = plot_grid(figure, 2)
    draw_hidden_profile(profile, session)
    _draw_map(plot, lines, power_db, "viridis", (_FLOOR_DB, max(power_db.max(), -20)))
    figure.colorbar(plot.images[0], label="power (dB, full comb = 0)")
    order = f", sorted by {literal(task.target_names[0])}" if np.isfinite(task.target).all() else ""
    plot.set(xlabel=_first_lines_label(session), ylabel=f"row{order}")
    plot.set_title(f"{len(shown)} of {counted(len(rows), 'measured row')}")
    return figure


def draw_hidden_profile(plot: Axes, session: Session) -> None:
    """Draws the mean of the measured rows, for each class or symbol if they are few."""
    task = session.task
    measured = measured_rows(session)
    groups = [("mean", measured)]
    kinds = np.unique(task.target[measured])
    if task.kind != "regression" and len(kinds) <= len(COLOURS) and np.isfinite(kinds).all():
        names = [task.classes[int(kind)] if task.classes else f"symbol {kind:+g}" for kind in kinds]
        groups = [(name, measured & (task.target == kind)) for name, kind in zip(names, kinds, strict=True)]
    lines = _first_lines(session)
    for (name, rows), colour, marker in zip(groups, COLOURS, MARKERS, strict=False):
        percent = 100 * session.get(layout.HIDDEN)[rows, : len(lines)]
        mean = percent.mean(axis=0)
        spread = percent.std(axis=0)
        plot.plot(lines, mean, color=colour, marker=marker, label=literal(name, 14))
        plot.fill_between(lines, np.maximum(mean - spread, 0), mean + spread, color=colour, alpha=0.15, lw=0)
    plot.set(xlabel=_first_lines_label(session), ylabel="power (% of the full comb)", xlim=_extent(lines))
    plot.set_ylim(bottom=0)
    legend_on_top(plot)


def weights_figure(session: Session) -> Figure:
    """Returns the figure of the first repartition's weights, and of the filters that apply them."""
    lines = _first_lines(session)
    names = output_names(session.task)
    output = "output" if session.task.output_names is None else "s.d."
    sizes = output_sizes(session)
    unit = f"weight ({output} per\nfull comb's power)"
    panels: list[tuple[str, str, Floats, tuple[str, ...]]] = []
    for mode, (weights, _) in readout_weights(session).items():
        panels.append((f"{mode} readout", unit, (weights[0, : len(lines)] / sizes).T, names))
    filters = session.find(layout.WEIGHT_FILTERS)
    is_drawn = np.isin(LINES, lines)
    factors = filters and session.get(layout.OPTICAL_WEIGHTS).factors
    if filters and factors:
        first_masks = list(map(Filter, filters.attenuation_db[0], filters.port[0]))[
            :: factors.filters.shape[2]
        ]
        ports = session.config.bench.readout_filter.ports
        passed = np.array([each.transmission(port) for each in first_masks for port in ports])
        readings = tuple(
            f"settle {number} port {port}" for number in range(len(first_masks)) for port in ports
        )
        panels.append(("filters, before the digital step", _PERCENT, 100 * passed[:, is_drawn], readings))
    elif filters:
        plus, minus, *_ = session.config.bench.read_ports
        masks = filters.port.shape[1] // len(names)
        first_masks = list(map(Filter, filters.attenuation_db[0, ::masks], filters.port[0, ::masks]))
        signed = np.array([each.transmission(plus) - each.transmission(minus) for each in first_masks])
        title = f"filter: + to port {plus}, − to port {minus}"
        panels.append((title, _PERCENT, 100 * signed[:, is_drawn], names))
    as_bars = len(names) <= _MOST_BARS_A_LINE and not factors
    height_inches = 0.8 + (1.45 if as_bars else 2.1) * len(panels)
    figure = session_figure(session, "The weights", height_inches)
    plots = figure.subplots(len(panels), sharex=True, squeeze=False)[:, 0]
    for plot, (title, unit, values, labels) in zip(plots, panels, strict=True):
        if as_bars:
            _draw_bars(plot, lines, values, names)
            plot.set_ylabel(unit)
        else:
            largest = np.abs(values).max() or 1.0
            _draw_map(plot, lines, values, "RdBu", (-largest, largest))
            figure.colorbar(plot.images[0], label=unit, aspect=10, pad=0.02)
            ticks = evenly(len(labels), _MOST_TICKS)
            plot.set_yticks(ticks, [literal(labels[tick], 16) for tick in ticks])
        plot.set_title(title)
    plots[-1].set(xlabel=_first_lines_label(session), xlim=_extent(lines))
    if as_bars and len(names) > 1:
        legend_below(figure, title="output")
    return figure


def decibels(power: Floats, floor_db: float) -> Floats:
    """Returns shares of the full comb in dB. Those below the floor are shown at the floor."""
    return 10 * np.log10(np.maximum(power, 10 ** (floor_db / 10)))


def line_label(session: Session) -> str:
    """Returns the label of an axis of comb lines."""
    return f"line k ({session.config.bench.rf.frequency_ghz:.4g} GHz apart)"


def _first_lines(session: Session) -> Ints:
    """Returns the lines of the first mask, whose columns come first."""
    return np.asarray(session.get(layout.HIDDEN_LINES)[session.get(layout.HIDDEN_MASKS) == 0])


def _first_lines_label(session: Session) -> str:
    return line_label(session) + (", first mask" if session.get(layout.HIDDEN_MASKS).any() else "")


def _extent(lines: Ints) -> tuple[float, float]:
    return min(lines[0], NODES[0]) - 0.5, max(lines[-1], NODES[-1]) + 0.5


def _draw_bars(plot: Axes, lines: Ints, values: Floats, names: tuple[str, ...]) -> None:
    plot.axhline(0, color="0.4", linewidth=0.6)
    width = 1.2 * plot.figure.bbox.width / plot.figure.dpi / len(names)
    for number, (name, heights) in enumerate(zip(names, values, strict=True)):
        at = lines + 0.75 * (number - (len(names) - 1) / 2) / len(names)
        plot.vlines(at, 0, heights, color=COLOURS[number], linewidth=width, label=literal(name, 16))


def _draw_map(plot: Axes, lines: Ints, values: Floats, colours: str, limits: tuple[float, float]) -> None:
    """Lines that were not read are grey."""
    left, right = _extent(lines)
    image = np.full((len(values), round(right - left)), np.nan)
    image[:, lines - round(left + 0.5)] = values
    palette = colormaps[colours].with_extremes(bad=PALE)
    extent = (left, right, len(values) - 0.5, -0.5)
    plot.imshow(image, palette, aspect="auto", vmin=limits[0], vmax=limits[1], extent=extent)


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
    ticks = evenly(len(names), _MOST_INPUT_TICKS)
    for plot, (title, slopes) in zip(plots, encoder.linear_maps.items(), strict=False):
        moves = slopes[:, mask] * deviation[:, None]
        largest = np.abs(moves).max() or 1.0
        image = plot.imshow(moves, "RdBu", aspect="auto", vmin=-largest, vmax=largest, extent=extent)
        figure.colorbar(image, aspect=14, pad=0.02)
        plot.set(title=title, xlabel="line k")
        plot.set_yticks(ticks, [literal(names[tick], 28) for tick in ticks])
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
    x = decibels(modelled.flat[shown], _SCATTER_FLOOR_DB)
    y = decibels(measured.flat[shown], _SCATTER_FLOOR_DB)
    ends = [min(x.min(), y.min()), max(x.max(), y.max())]
    plot.plot(ends, ends, color=GREY, linewidth=0.8)
    plot.plot(x, y, "o", color=COLOURS[0], ms=2.5, alpha=0.4, mew=0)
    plot.set(xlabel="model (dB, full comb = 0)", ylabel=f"{label.split()[0]} (dB)")
    miss = np.linalg.norm(measured - modelled) / np.linalg.norm(measured)
    plot.set_title(f"r.m.s. difference {100 * miss:.1f} %")
    return figure
