"""The report of one session: its result first, then the way there, then how the bench behaved."""

from functools import partial

from labelm.procedures import procedure_class
from labelm.procedures.calibration.findings import misfit_finding
from labelm.reports.bench_sections import bench_sections, settling_figure
from labelm.reports.capacity_sections import capacity_sections
from labelm.reports.comb_figures import fit_figure
from labelm.reports.experiment_sections import machine_sections, result_sections
from labelm.reports.own_sections import own_sections
from labelm.reports.page import FULL_COMB, Chart, Page, Sections, Table
from labelm.results import Summary
from labelm.session import Session, layout
from labelm.session.safety import danger_of
from labelm.wording import Headline, banners, cost_text, counted, headlines, size_text

_MODEL_NAMES = {
    "m1": "m₁ (rad)",
    "m2": "m₂ (rad)",
    "epsilon": "ε",
    "phi_rad": "Φ (rad)",
    "theta_rad": "θ (rad)",
}


def session_page(session: Session, summary: Summary) -> Page:
    """Returns the report's page. It has a section for each thing that the session holds."""
    findings = capacity_sections(session) | result_sections(session, summary) | own_sections(session, summary)
    bench, bench_in_detail = bench_sections(session)
    danger = danger_of(session, summary.state)
    refusal = [f"REFUSED: no bench file was written. {summary.refusal}"] if summary.refusal else []
    return Page(
        dangers=[danger] if danger else [],
        title=session.config.name,
        subtitle=_subtitle(session, summary),
        banners=refusal + banners(summary),
        headlines=session_headlines(summary),
        notes=_advice(session, summary) + [note for note in summary.notes if note != summary.refusal],
        sections=findings | _calibration_sections(session, summary) | bench,
        folded=machine_sections(session) | bench_in_detail,
    )


def session_headlines(summary: Summary) -> list[Headline]:
    """Returns the scores, or what a calibration has fitted."""
    found = summary.calibrated
    if not found or summary.refusal:
        return headlines(summary)
    shown = [
        Headline(label, f"{found.model[name]:z.4f}", [f"± {found.uncertainty[name]:.2g}"])
        for name, label in _MODEL_NAMES.items()
        if name in found.model
    ]
    if found.good_for is not None:
        label = "error of the fit, beyond the noise"
        shown.insert(0, Headline(label, f"{100 * found.misfit:.2f} %", verdict=misfit_finding(found.misfit)))
    return shown


def _subtitle(session: Session, summary: Summary) -> str:
    if summary.recorded_elsewhere:
        return f"Analysis of a hidden layer · {size_text(summary)} · {session.path.name}"
    kind = f"{session.kind.capitalize()} on {'a simulated' if session.simulated else 'the real'} bench"
    return " · ".join(filter(None, [kind, size_text(summary), cost_text(summary), session.path.name]))


def _advice(session: Session, summary: Summary) -> list[str]:
    """Returns how far a session has come that is not complete, and what can be done."""
    if summary.complete:
        return []
    procedure = procedure_class(session.kind)
    good = session.log.done.total()
    sentences = [f"It has {good:,} of {counted(session.expected_steps, 'planned settle')}."]
    if session.summary is None and good and procedure.may_analyse_unasked(session):
        sentences.append("The command labelm report analyses what it has.")
    if summary.state != "running" and procedure.can_resume(session):
        sentences.append("The command labelm resume makes it whole.")
    return [" ".join(sentences)]


def _calibration_sections(session: Session, summary: Summary) -> Sections:
    if layout.FIT not in session:
        return {}
    fit = f"Each line's power as read and as fitted, and the difference between them. {FULL_COMB}"
    settling = (
        "Each trial changes a filter, waits this long, and reads. Its error is how far that reading is from "
        "the one after the filter has settled."
    )
    return {
        "Measurements": [
            Chart("fit", partial(fit_figure, session), fit),
            Chart("settling", partial(settling_figure, session), settling),
        ],
        "Findings": [Table((), [[finding] for finding in summary.findings])],
    }
