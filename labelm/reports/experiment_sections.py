"""The parts of a report that follow the rows through the machine, where a session holds them."""

import numpy as np

from labelm.lifecycle import Summary
from labelm.machine import Encoder, Machine
from labelm.optics import FAINT, NODES
from labelm.parts.design import stored_encoder
from labelm.parts.notes import feature_power
from labelm.reports.line_figures import comb_figure, hidden_figure, weights_figure
from labelm.reports.mask_figures import MOST_MASKS, masks_figure
from labelm.reports.model_figures import model_figure
from labelm.reports.output_figures import (
    MOST_SCORES,
    agreement_figure,
    decisions_figure,
    errors_figure,
    paired_outputs,
)
from labelm.reports.page import Block, Chart, Sections, Table
from labelm.reports.readings import (
    computed_rows,
    measured_rows,
    modes_with_results,
    output_names,
    readout_weights,
)
from labelm.reports.score_figures import draw_scores
from labelm.reports.style import literal, new_figure
from labelm.reports.tables import prediction_names, rows_table
from labelm.session import Session, layout

_MOST_LISTED_ROWS = 50
_MOST_LISTED_TARGETS = 3  # each takes three columns of the page


def experiment_sections(session: Session, summary: Summary) -> Sections:
    """Returns the sections on the task's rows. Those for which the session holds nothing are empty."""
    if layout.REPARTITIONS not in session:
        return {}
    has_design = layout.DESIGN in session
    return {
        "Scores": _scores(session, summary),
        "Predictions": _predictions(session),
        "Comb and encoding": _encoding(session) if has_design else [],
        "Hidden layer": _hidden_layer(session) if has_design else [],
        "Weights and filters": _weights(session),
        "Optical against digital outputs": _agreement(session),
        "Errors": _errors(session),
    }


def _scores(session: Session, summary: Summary) -> list[Block]:
    if not (results := summary.get("results")):
        return []
    figure = new_figure("Scores", 1.15 + 0.55 * len(results), simulated=session.simulated)
    draw_scores(figure.add_subplot(), [(literal(name), name, result) for name, result in results.items()])
    caption = "Bars are 95 % confidence intervals."
    if any(result.get("same_rows") for result in results.values()):
        caption += " The open marks below each are baselines on the same rows."
    return [Chart("scores", figure, caption)]


def _predictions(session: Session) -> list[Block]:
    if layout.ROW_NUMBERS not in session or not modes_with_results(session):
        return []
    table = rows_table(session)
    task = session.task
    by_target = zip(
        task.target_names, prediction_names(task, "digital"), prediction_names(task, "optical"), strict=True
    )
    wanted = ["row_number"]
    for columns in list(by_target)[:_MOST_LISTED_TARGETS]:
        wanted += columns
    names = [name for name in (*wanted, "outside_range") if name in table]
    rows = table[names].head(_MOST_LISTED_ROWS).to_numpy(object, na_value="").tolist()
    cells = [[f"{cell:.6g}" if isinstance(cell, float) else cell for cell in row] for row in rows]
    return [
        f"{len(rows)} of {len(table):,} rows. labelm export writes all, with outputs.",
        Table(names, cells),
    ]


def _encoding(session: Session) -> list[Block]:
    config, design = session.config, session.get(layout.DESIGN)
    encoder = stored_encoder(session)
    if encoder is None:
        return ["The encoder was not fitted yet."]
    if encoder.feature_lines is None:
        return _masks(session, encoder)
    shares = feature_power(config, design)
    names, scaling = Machine.of(config).encoding.input_names(session.task), design.scaling
    columns = zip(names, design.lines, shares, scaling.low, scaling.high, strict=True)
    rows = [
        (number, name, ", ".join(map(str, lines)), _share_text(share), f"{low:.4g} to {high:.4g}")
        for number, (name, lines, share, low, high) in enumerate(columns, 1)
    ]
    model = "calibrated" if config.bench.model.calibrated else "uncalibrated"
    caption = (
        f"Computed from the bench's {model} model, not measured. Each feature sets the transmission of the "
        f"lines that bear its number (d = {config.encoding.repeat}, {config.encoding.scale} scale, "
        f"{config.encoding.placement} placement)."
    )
    header = ("", "Feature", "Lines", "Share of the comb's power", "Range, sent to −30…0 dB")
    return [Chart("comb", comb_figure(session), caption), Table(header, rows)]


def _masks(session: Session, encoder: Encoder) -> list[Block]:
    caption = "What the rows write onto the comb: their median, and the range that holds 90 % of them."
    if encoder.linear_maps:
        caption += (
            " The computer applies these linear maps before the optics. Colours show how far one standard "
            "deviation of each input moves each line."
        )
    if encoder.mask_count > MOST_MASKS:
        caption += f" The first {MOST_MASKS} of {encoder.mask_count} masks are shown."
    if stored_encoder(session, repartition=1):
        caption += " Each repartition has its own masks; these are the first one's."
    return [Chart("masks", masks_figure(session, encoder), caption)]


def _share_text(share: float) -> str:
    return f"{100 * share:.2f} %" + " (faint)" * bool(share < FAINT)


def _hidden_layer(session: Session) -> list[Block]:
    measured, computed = measured_rows(session), int(computed_rows(session).sum())
    if not measured.any():
        return ["The hidden layer was measured for no row."]
    caption = (
        f"Measured for {measured.sum():,} of {len(measured):,} rows, "
        f"on {len(session.get(layout.HIDDEN_LINES))} nodes "
        f"with {session.config.bench.nodes_are_read_by}. "
        "Bands are one standard deviation."
    )
    if session.get(layout.HIDDEN_MASKS).any():
        caption += " The first mask's nodes are shown."
    if len(session.get(layout.DESIGN).nodes) < len(NODES):
        caption += " Grey lines were not read."
    if computed:
        source = "the probes" if len(session.get(layout.DESIGN).probes) else "the model"
        caption += f" {computed:,} training rows were computed from {source}, and are not shown."
    against = (
        "The model is the one in the session's config, and is not fitted to these rows. So the bench's "
        "drift since its calibration counts too. The r.m.s. difference is relative to the r.m.s. reading. "
        "Readings under −50 dB are drawn there."
    )
    return [Chart("hidden", hidden_figure(session), caption), Chart("model", model_figure(session), against)]


def _weights(session: Session) -> list[Block]:
    if not (weights := readout_weights(session)):
        return []
    shapes = [its.shape for its, _ in weights.values()]
    if any(outputs != len(output_names(session.task)) for _, _, outputs in shapes):
        return ["The weights are for other outputs than the task's. labelm export writes them."]
    caption = "Those of the first repartition."
    lines_drawn = np.count_nonzero(session.get(layout.HIDDEN_MASKS) == 0)
    if any(nodes > lines_drawn for _, nodes, _ in shapes):
        caption = "Those of the first repartition and the first mask."
    encoder = stored_encoder(session)
    if "optical" in weights and encoder and Machine.of(session.config).rule_for(encoder).heeds_errors:
        caption += " The optical ones are trained with a penalty on large weights that cancel."
    if "optical" in weights:
        caption += (
            " In the filter, each sign goes to its own photodiode, scaled to its largest weight and "
            "corrected for losses."
        )
    return [Chart("weights", weights_figure(session), caption)]


def _agreement(session: Session) -> list[Block]:
    if not {"digital", "optical"} <= set(modes_with_results(session)) or not len(paired_outputs(session)[0]):
        return []
    caption = "The same rows, read out both ways."
    if not computed_rows(session).any():
        caption += " Each readout has its own weights, so even perfect filters would leave a difference."
    return [Chart("outputs", agreement_figure(session), caption)]


def _errors(session: Session) -> list[Block]:
    task = session.task
    if not modes_with_results(session) or not np.isfinite(task.target).any():
        return []
    first = "The new rows." if layout.ROW_NUMBERS in session else "The first repartition's test rows."
    blocks: list[Block] = []
    if len(modes_with_results(session)) > MOST_SCORES:
        blocks.append(f"The first {MOST_SCORES} scores are drawn. labelm export writes the rows of all.")
    if task.kind == "regression":
        caption = f"{first} On the line, a prediction is exact."
        return [*blocks, Chart("errors", errors_figure(session), caption)]
    blocks.append(Chart("errors", errors_figure(session), "Counts, summed over the repartitions."))
    if len(task.classes) <= 2:
        blocks.append(Chart("decisions", decisions_figure(session), f"{first} Dashes are the thresholds."))
    return blocks
