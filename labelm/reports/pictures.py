"""Figures that are saved by themselves, outside a report."""

from pathlib import Path

from labelm.reports.comb_figures import fit_figure
from labelm.reports.line_figures import draw_hidden_profile
from labelm.reports.opening import summarise
from labelm.reports.output_figures import draw_agreement
from labelm.reports.score_figures import draw_scores
from labelm.reports.style import house_style, literal, rendered, session_figure
from labelm.session import Session
from labelm.session.public import public_session


def save_calibration_figure(session: Session, path: Path) -> None:
    """Saves the measured comb against the fit. The path's suffix gives the format."""
    with house_style(), session.suspected():
        path.write_bytes(rendered(fit_figure(public_session(session)), path.suffix[1:]))


def save_overview_figure(session: Session, path: Path) -> None:
    """Saves the hidden layer, the outputs and the scores of a finished experiment with both readouts."""
    with house_style(10.5), session.suspected():
        session = public_session(session)
        figure = session_figure(session, literal(session.config.name, 60), 3.1)
        hidden, outputs, scores = figure.subplots(1, 3)
        draw_hidden_profile(hidden, session)
        draw_agreement(outputs, session)
        draw_scores(scores, [(mode, mode, result) for mode, result in summarise(session).results.items()])
        path.write_bytes(rendered(figure, path.suffix[1:]))
