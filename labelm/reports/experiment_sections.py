"""The parts of a report that follow the rows through the machine, where a session holds them."""

from functools import partial

import numpy as np

from labelm.acquisition import History
from labelm.experiment.design import stored_encoder
from labelm.machine import Encoder, Machine
from labelm.optics import Model
from labelm.reports.line_figures import (
    MOST_MASKS,
    comb_figure,
    hidden_figure,
    mask_figure,
    model_figure,
    weights_figure,
)
from labelm.reports.output_figures import (
    MOST_SCORES,
    agreement_figure,
    confusion_figure,
    decisions_figure,
    paired_outputs,
    regression_figure,
)
from labelm.reports.page import FULL_COMB, Block, Chart, Sections, Table
from labelm.reports.readings import (
    computed_rows,
    measured_rows,
    modes_with_results,
    output_names,
    readout_weights,
)
from labelm.reports.score_figures import SCORES_CAPTION, summary_figure
from labelm.reports.tables import prediction_names, rows_table
from labelm.results import Summary
from labelm.session import Session, layout
from labelm.wording import counted, value_text

_MOST_LISTED_ROWS = 50
_MOST_LISTED_TARGETS = 3  # each takes three columns of the page


def result_sections(session: Session, summary: Summary) -> Sections:
    """Returns the sections on the task's test rows. Those for which the session holds nothing are empty."""
    if layout.REPARTITIONS not in session:
        return {}
    scores = [Chart("scores", partial(summary_figure, summary), SCORES_CAPTION)] if summary.results else []
    return {
        "Predictions": _predictions(session),
        "Results": [*scores, *_errors(session), *_agreement(session)],
    }


def machine_sections(session: Session) -> Sections:
    """Returns the sections on the way from a row to its outputs."""
    if layout.REPARTITIONS not in session or session.config.recorded_elsewhere:
        return {}
    if layout.DESIGN not in session:
        return {"Hidden layer and weights": _weights(session)}
    return {
        "Comb and encoding": _encoding(session),
        "Hidden layer and weights": _hidden_layer(session) + _weights(session),
    }


def _predictions(session: Session) -> list[Block]:
    if layout.ROW_NUMBERS not in session or not modes_with_results(session):
        return []
    table = rows_table(session)
    task = session.task
    wanted = ["row_number"]
    for names in (task.target_names, prediction_names(task, "digital"), prediction_names(task, "optical")):
        wanted += names[:_MOST_LISTED_TARGETS]
    listed = table.filter([*wanted, "outside_range"]).head(_MOST_LISTED_ROWS)
    cells = [[value_text(cell, 6) for cell in row] for row in listed.to_numpy(object, na_value="").tolist()]
    remark = f"{len(listed)} of {counted(len(table), 'row')}. labelm export writes all, with outputs."
    return [remark, Table(list(listed.columns), cells)]


def _encoding(session: Session) -> list[Block]:
    design = session.get(layout.DESIGN)
    encoder = stored_encoder(session)
    if encoder is None:
        return ["The encoder was not fitted yet."]
    if encoder.feature_lines is None:
        return _masks(session, encoder)
    model = History(session).model
    names = Machine.of(session.config).encoding.input_names(session.task)
    columns = zip(names, design.lines, design.scaling.low, design.scaling.high, strict=True)
    rows = [
        (number, name, ", ".join(map(str, lines)), f"{low:z.4g} to {high:z.4g}")
        for number, (name, lines, low, high) in enumerate(columns, 1)
    ]
    caption = f"{_origin_of_the_comb(session, model)} Each feature attenuates the lines that bear its number."
    header = ("", "Feature", "Lines", "Range that is encoded")
    return [Chart("comb", partial(comb_figure, session, model), caption), Table(header, rows)]


def _origin_of_the_comb(session: Session, model: Model) -> str:
    stated = session.config.bench.model
    baseline = session.find(layout.BASELINE)
    if baseline is None or baseline.parameters is None:
        kind = "calibrated" if stated.calibrated else "uncalibrated"
        return f"Computed from the bench's {kind} model, not measured."
    doubt = "" if baseline.corrects else " It fits them poorly, so the real comb may differ."
    return (
        f"Computed from the model as fitted to the run's first readings: m1 is {model.parameters.m1:.2f}, "
        f"where the config has {stated.m1:.2f}.{doubt}"
    )


def _masks(session: Session, encoder: Encoder) -> list[Block]:
    text = "What the rows write onto the comb: their median on each line, in a band that holds 90 % of them."
    if encoder.digital_work:
        text += (
            f" {encoder.digital_work} The coloured maps show how far one standard "
            "deviation of each input moves each line."
        )
    if encoder.mask_count > MOST_MASKS:
        text += f" The first {MOST_MASKS} of {encoder.mask_count} masks are shown."
    if stored_encoder(session, repartition=1):
        text += " Each repartition has its own masks; these are the first one's."
    charts = [
        Chart(f"masks-{mask}" if mask else "masks", partial(mask_figure, session, encoder, mask), "")
        for mask in range(min(encoder.mask_count, MOST_MASKS))
    ]
    return [text, *charts]


def _hidden_layer(session: Session) -> list[Block]:
    measured = measured_rows(session)
    computed = int(computed_rows(session).sum())
    if not measured.any():
        return ["The hidden layer was measured for no row."]
    caption = (
        f"Measured for {measured.sum():,} of {len(measured):,} rows, "
        f"on {counted(len(session.get(layout.HIDDEN_LINES)), 'node')} "
        f"with {session.config.bench.nodes_are_read_by}. "
        f"Bands are one standard deviation over the rows, and grey lines were not read. {FULL_COMB}"
    )
    if session.get(layout.HIDDEN_MASKS).any():
        caption += " The first mask's nodes are shown."
    if computed:
        source = "a fit to a few measured ones" if len(session.get(layout.DESIGN).probes) else "the model"
        caption += f" Not shown: {counted(computed, 'training row')} computed from {source}."
    against = (
        "The model is the bench file's, and is not fitted to these rows. So any drift since a calibration "
        "counts too. In the scatter plot, a point is one node of one row, and powers below −50 dB are drawn "
        "at −50 dB. The r.m.s. difference is relative to the r.m.s. reading."
    )
    return [
        Chart("hidden", partial(hidden_figure, session), caption),
        Chart("model", partial(model_figure, session), against),
    ]


def _weights(session: Session) -> list[Block]:
    weights = readout_weights(session)
    if not weights:
        return []
    shapes = [its.shape for its, _ in weights.values()]
    if any(outputs != len(output_names(session.task)) for _, _, outputs in shapes):
        return ["The weights are for other outputs than the task's. labelm export writes them."]
    is_prediction = layout.ROW_NUMBERS in session
    caption = "The output weights " + ("that were applied." if is_prediction else "of the first repartition.")
    lines_drawn = np.count_nonzero(session.get(layout.HIDDEN_MASKS) == 0)
    if any(nodes > lines_drawn for _, nodes, _ in shapes):
        caption += " Those of the first mask are shown."
    encoder = stored_encoder(session)
    if encoder and encoder.digital_last_step:
        caption += f" {encoder.digital_last_step} These weights are the filters and that map together."
    elif layout.WEIGHT_FILTERS in session:
        caption += (
            " The readout filter sends lines with positive weights to one port, and negative ones to "
            "another. Each sign is scaled to its largest weight, and corrected for the filter's losses."
        )
    return [Chart("weights", partial(weights_figure, session), caption)]


def _agreement(session: Session) -> list[Block]:
    if not {"digital", "optical"} <= set(modes_with_results(session)) or not len(paired_outputs(session)[0]):
        return []
    caption = (
        "The same rows, with the weights applied by the readout filter (optical) and by the computer. "
        "Any difference between the two readouts' weights counts too."
    )
    return [Chart("outputs", partial(agreement_figure, session), caption)]


def _errors(session: Session) -> list[Block]:
    task = session.task
    if not modes_with_results(session) or not np.isfinite(task.target).any():
        return []
    rows = "The new rows" if layout.ROW_NUMBERS in session else "The first repartition's test rows"
    blocks: list[Block] = []
    if task.kind == "regression":
        caption = f"{rows}, in the target's own unit. On the diagonal, a prediction is exact."
        blocks.append(Chart("errors", partial(regression_figure, session), caption))
    else:
        caption = "Darker is a larger share of the true class. A row counts each time that it was tested."
        blocks.append(Chart("errors", partial(confusion_figure, session), caption))
    if task.kind != "regression" and len(task.classes) <= 2:
        caption = f"{rows} by their output, coloured by the truth. At a dashed line, the prediction changes."
        blocks.append(Chart("decisions", partial(decisions_figure, session), caption))
    if len(modes_with_results(session)) > MOST_SCORES:
        blocks.append(f"The errors of the first {MOST_SCORES} scores are drawn. labelm export writes all.")
    return blocks
