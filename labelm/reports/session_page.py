"""The report of one session: its result first, then the way there, then how the bench behaved."""

from functools import partial

from labelm.procedures import procedure_class
from labelm.procedures.calibration.findings import misfit_finding
from labelm.reports.bench_figures import fit_figure, settling_figure
from labelm.reports.bench_sections import bench_sections
from labelm.reports.capacity_sections import capacity_sections
from labelm.reports.experiment_sections import machine_sections, result_sections
from labelm.reports.own_sections import own_sections
from labelm.reports.page import FULL_COMB, Chart, Page, Sections, Table
from labelm.results import Summary
from labelm.session import Session, layout
from labelm.session.safety import danger_of
from labelm.wording import (
    Headline,
    duration_text,
    headlines,
    origin_banners,
)

MODEL_NAMES = {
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
    return Page(
        dangers=[danger] if danger else [],
        title=session.config.name,
        subtitle=_subtitle(session, summary),
        banners=origin_banners(summary) + _warnings(session, summary),
        headlines=_scores(summary) + _fitted_model(summary),
        notes=[note for note in summary.notes if note != summary.refusal],
        sections=findings | _calibration_sections(session, summary) | bench,
        folded=machine_sections(session) | bench_in_detail,
    )


def _subtitle(session: Session, summary: Summary) -> str:
    if summary.recorded_elsewhere:
        sizes = f"{summary.rows:,} rows, {len(summary.features)} features, {summary.recorded_nodes:,} nodes"
        return f"Analysis of a hidden layer · {sizes} · {session.path.name}"
    parts = [f"{session.kind.capitalize()} on {'a simulated' if session.simulated else 'the real'} bench"]
    if summary.rows is not None:
        parts.append(f"{summary.rows:,} rows, {len(summary.features)} features")
    parts.append(f"{summary.settles:,} settles in {duration_text(summary.bench_seconds)}")
    return " · ".join([*parts, session.path.name])


def _warnings(session: Session, summary: Summary) -> list[str]:
    if summary.complete:
        return [f"No bench file was written. {summary.refusal}"] if summary.refusal else []
    procedure = procedure_class(session.kind)
    good = session.log.done.total()
    if summary.state == "damaged":
        text = "DAMAGED: a part of this session's file does not match its checksum, and is left out."
    else:
        state = "is still running" if summary.state == "running" else f"stopped early ({summary.state})"
        text = f"PARTIAL: this session {state}, with {good:,} of {session.expected_steps:,} planned settles."
    if summary.results:
        rows = "readings that are intact" if summary.state == "damaged" else "rows measured so far"
        text += f" Its scores rest on the {rows}."
    elif session.summary is None and good and procedure.may_analyse_unasked(session):
        text += " The command labelm report analyses what it has."
    can_resume = summary.state != "running" and procedure.can_resume(session)
    if can_resume:
        does = "makes that part again" if summary.state == "damaged" else "finishes it"
        text += f" The command labelm resume {does}."
    return [text]


def _scores(summary: Summary) -> list[Headline]:
    """labelm's own names get a capital letter, and a user's stay as they are."""
    shown = []
    for each in headlines(summary):
        is_labelms = each.label.startswith(("digital ", "optical ", "capacity"))
        shown.append(each._replace(label=each.label[0].upper() + each.label[1:]) if is_labelms else each)
    return shown


def _fitted_model(summary: Summary) -> list[Headline]:
    found = summary.calibrated
    if not found:
        return []
    shown = [
        Headline(label, f"{found.model[name]:.4f}", [f"± {found.uncertainty[name]:.2g}"])
        for name, label in MODEL_NAMES.items()
    ]
    if found.good_for is not None and not summary.refusal:
        misfit = found.misfit
        label = "Error of the fit, beyond the noise"
        shown.insert(0, Headline(label, f"{100 * misfit:.2f} %", verdict=misfit_finding(misfit)))
    return shown


def _calibration_sections(session: Session, summary: Summary) -> Sections:
    if layout.FIT not in session:
        return {}
    fit = f"Each line's power, as read and as the fitted model gives it. {FULL_COMB}"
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
