"""The facts that a methods section needs. Every one is read from what the session holds."""

import json
from collections import Counter
from collections.abc import Iterator

import numpy as np

from labelm.acquisition.drift import model_from
from labelm.arrays import Floats
from labelm.config.instruments import FURTHER
from labelm.experiment.design import stored_encoder
from labelm.machine import Machine
from labelm.procedures import procedure_class
from labelm.reports.readings import computed_rows, measured_rows, read_drift
from labelm.results import Summary
from labelm.session import Session, Status, layout
from labelm.session.used_settings import used_settings
from labelm.wording import OWN_PHASES, cost_text, counted, headlines, phase_name, stop_text, value_text

Facts = Iterator[tuple[str, str]]
"""Each fact's name, and its value."""

_RULES = {
    "ridge": "ridge regression",
    "lda": "linear discriminant analysis",
    "logistic": "logistic regression",
}
_SPLITS = {
    "random": "at random",
    "stratified": "at random within strata of the target",
    "grouped": "at random, with each group of dependent rows on one side",
    "time": "in time, with the later rows tested",
    "fixed": "as given with the data",
}
_TRAINING = "Training, in the computer"
_READOUTS = {"hidden": "digital", "optical": "optical"}


def methods_table(session: Session, summary: Summary) -> list[tuple[str, str]]:
    """Returns each fact's name and value, for a session of any kind."""
    training = _training(session, summary)
    if summary.recorded_elsewhere:
        return [*_origin(session, summary), *_data(session), *training, *_results(summary)]
    facts = [*_origin(session, summary), *_instruments(session), *_optics(session), *_readings(session)]
    facts += [*_noise(session), *_drift(session, summary), *_data(session), *_encoding(session)]
    return [*facts, *training, *_time(session, summary), *_results(summary)]


def _origin(session: Session, summary: Summary) -> Facts:
    if session.simulated:
        yield "Readings", f"SIMULATED, from {'simulated' if session.on_twins else 'emulated'} instruments"
    elif summary.recorded_elsewhere:
        yield "Readings", "RECORDED ELSEWHERE, with other software"
        yield "Nodes", f"{summary.recorded_nodes:,}, each standardised on a repartition's training rows"
        yield "Weights and λ that are kept", "those of the first repartition"
    else:
        yield "Readings", "measured on an optical bench"
    if not summary.complete:
        settles = f"It has {summary.settles:,} of {session.expected_steps:,} settles."
        yield "State", f"{stop_text(summary)} {settles}"
    yield "Date", session.get(layout.CREATED)[: len("2026-03-01")]
    yield "Software", f"labelm {session.get(layout.SOFTWARE).get('labelm')}"
    if layout.REPLAY_OF in session:
        yield "New analysis of", session.get(layout.REPLAY_OF)
    if layout.TRAINED_IN in session:
        yield "Trained in", session.get(layout.TRAINED_IN)
    procedure = procedure_class(session.kind)
    if not procedure.has_plan:
        yield "Procedure", "steps called by hand, with no analysis to replay"
    if procedure.is_users_code:
        yield "Procedure", f"the authors' own, {session.config.procedure}"
        yield "What this table leaves out", "whatever that procedure computes or measures by its own steps"
    for name, value in session.config.parameters.items():
        yield f"Its parameter {name}", value_text(value)


def _instruments(session: Session) -> Facts:
    units = {}
    for sitting in [] if session.on_twins else session.sittings:
        for role, instrument in json.loads(sitting.instruments).items():
            name = "RF generator" if role == "rf" else role.removeprefix(FURTHER).replace("_", " ")
            identity = instrument["identity"]
            units[f"Instrument: {name}"] = f"{identity['maker']} {identity['model']}".strip()
    yield from units.items()


def _optics(session: Session) -> Facts:
    bench = session.config.bench
    yield "Laser", f"{bench.laser_thz:.4f} THz"
    yield "RF frequency", f"{bench.rf.frequency_ghz:g} GHz"
    steps = session.log.steps
    levels_dbm = steps["rf_dbm"][(steps["status"] == Status.GOOD) & (steps["rf_on"] == 1)]
    if len(levels_dbm):
        yield "RF level at the generator", f"{_span(levels_dbm, 'z.2f')} dBm"
    if layout.FIT in session:  # a calibration's findings have them
        return
    model = bench.expected.parameters
    known = "calibrated" if bench.model.calibrated else "assumed, and not calibrated"
    at_the_start = session.find(layout.BASELINE)
    if session.on_twins:
        simulated = bench.as_simulated()
        model = simulated.at_level(simulated.model.effective()).parameters
        known = "as simulated"
    elif at_the_start and at_the_start.parameters and at_the_start.corrects and not bench.model.calibrated:
        model = model_from(bench, at_the_start).parameters
        known = "fitted to the run's first readings, and not calibrated"
    yield "Modulation depths", f"m1 = {model.m1:z.3g} rad, m2 = {model.m2:z.3g} rad ({known})"
    yield "Phase between the modulators", f"θ = {model.theta_rad:z.3g} rad ({known})"
    yield "Second harmonic", f"ε = {model.epsilon:.3g}, Φ = {model.phi_rad:z.3g} rad ({known})"


def _readings(session: Session) -> Facts:
    steps = session.log.steps
    good = steps[steps["status"] == Status.GOOD]
    yield "Nodes read by", session.config.bench.nodes_are_read_by
    waited = good[(good["wait_s"] > 0) & (good["settles"] > 0)]
    if len(waited):
        waits_s = waited["wait_s"] / waited["settles"]
        yield "Wait from a setting to its reading (a settle)", f"{1000 * np.median(waits_s):.0f} ms"
    readings = good["readings"][~np.isin(good["phase"], [name.encode() for name in OWN_PHASES])]
    if len(readings):
        yield "Readings averaged in a step", _span(readings, "d")
    if len(good) < len(steps):
        yield "Steps left out, as failed or spoilt", f"{len(steps) - len(good):,} of {len(steps):,}"


def _noise(session: Session) -> Facts:
    for detector, slot in (("a photodiode reading", layout.NOISE), ("a sweep", layout.ANALYSER_NOISE)):
        found = [session.find(slot.of(number)) for number in range(len(session.sittings))]
        shares = np.array([(noise.relative, noise.floor, noise.upload) for noise in found if noise])
        if len(shares):
            relative, floor, upload = (_span(100 * each, ".2g") for each in shares.T)
            value = f"{relative} % of itself, {floor} % of the full comb in the dark"
            if upload != "0":
                value += f", {upload} % between uploads of one setting"
            yield f"Noise of {detector}, r.m.s.", value


def _drift(session: Session, summary: Summary) -> Facts:
    drift = read_drift(session)
    if drift is None:
        return
    yield "References", f"{len(drift.time_s):,}, by which the dark levels and the light's power are taken out"
    held = {
        "Drift held by the RF level": (drift.trim_db, "dB"),
        "Drift of θ held by a ramp of phase": (drift.turn_rad, "rad a line"),
        "Drift of the laser held by moving the filters": (drift.follow_ghz, "GHz"),
    }
    for name, (values, unit) in held.items():
        yield name, f"{_span(values, 'z.2g')} {unit}" if values.any() else "none"
    if np.isfinite(drift.comb_db[1:]).any():
        size = f"at most as much as {np.nanmax(drift.comb_db):.3f} dB of RF level"
        yield "Drift that remained", f"{size}, which is within the noise" if drift.comb_is_steady else size
    else:
        yield "Drift that remained", "not measured"
    if layout.DESIGN in session:
        rows = "none"
        if session.get(layout.BASELINE).corrects:
            if layout.TRAINED_IN in session or computed_rows(session).any():
                rows = "training rows, never test rows"
            elif layout.OPTICAL_WEIGHTS in session:
                rows = "training rows of the optical weights, never test rows"
        yield "Rows corrected for drift by the optical model", rows
    if summary.retrainings:
        yield "Retrainings of the optical weights after drift", str(summary.retrainings)


def _data(session: Session) -> Facts:
    if layout.TASK not in session:
        return
    task = session.task
    yield "Data", f"{task.source}: {len(task.target):,} rows of {counted(len(task.feature_names), 'feature')}"
    yield "Target", task.target_name + (f", in {len(task.classes)} classes" if task.classes else "")
    drawn = session.find(layout.REPARTITIONS)
    if drawn is None or layout.TRAINED_IN in session:
        return
    yield "Split", _SPLITS.get(drawn.split.kind, drawn.split.kind)
    yield "Repartitions", f"{len(drawn):,} (seed {session.config.seed})"
    yield "Training rows", _span(drawn.is_training.sum(axis=1), ",")
    yield "Test rows", _span(drawn.is_test.sum(axis=1), ",")
    if len(drawn.split.unused):
        yield "Rows in neither", f"{len(drawn.split.unused):,}"


def _encoding(session: Session) -> Facts:
    encoder = stored_encoder(session) if layout.DESIGN in session else None
    if encoder is None:
        return
    settings = session.config.encoding
    design = session.get(layout.DESIGN)
    components = Machine.of(session.config).encoding.components(session.task)
    if components:
        yield "Principal components, which the computer finds", str(components)
    if encoder.feature_lines is not None:
        placement = used_settings(session)["encoding.placement"]
        yield "Encoding", f"attenuation, d = {settings.repeat}, {settings.scale} scale, {placement} placement"
        yield "Lines of each input", "; ".join(", ".join(map(str, each)) for each in design.lines.tolist())
        work = f"It scales each {'principal component' if components else 'feature'} to its range."
    elif encoder.digital_work:
        yield "Encoding", f"{settings.method} masks"
        work = encoder.digital_work
    else:
        yield "Encoding", f"the authors' own, {settings.method}"
        work = "It makes the input filter's fields by the authors' own code, which may be nonlinear."
    yield "The computer before the optics", work
    if encoder.digital_last_step:
        yield "The computer after the optics", encoder.digital_last_step
    yield "Nodes", str(encoder.mask_count * len(design.nodes))
    how = "simulated" if session.simulated else "measured"
    yield f"Rows whose nodes were {how}", f"{measured_rows(session).sum():,}"
    computed = 0 if layout.TRAINED_IN in session else int(computed_rows(session).sum())
    if computed:
        source = "a fit to the other training rows" if len(design.probes) else "the optical model"
        yield "Training rows computed, and not measured", f"{computed:,}, from {source}"


def _training(session: Session, summary: Summary) -> Facts:
    training = session.config.training
    if layout.RULE_WITHOUT_WEIGHTS in session:
        yield _TRAINING, f"the authors' own estimator, {training.rule}, which may be nonlinear"
    trained = session.find(layout.TRAINED)
    if trained is None:
        return
    encoder = stored_encoder(session)
    if encoder and encoder.rule:
        yield _TRAINING, "masks and weights together, by gradient descent on the optical model"
        return
    counts = Counter(trained.rule)
    rules = [_RULES.get(rule, f"the authors' own estimator, {rule}") for rule in counts]
    if len(counts) > 1:
        rules = [f"{rule} ({counted(n, 'time')})" for rule, n in zip(rules, counts.values(), strict=True)]
    weights = ", with all classes weighing the same" if training.class_weights == "balanced" else ""
    yield _TRAINING, " or ".join(rules) + weights
    how = ", by cross-validation on the training rows" if training.fixed_ridge is None else ""
    if "digital" in session.config.readout.modes and trained.ridge.any():
        yield "λ of the digital weights", _span(trained.ridge[trained.ridge > 0], ".2g") + how
    in_light = session.find(layout.OPTICAL_WEIGHTS)
    # A replay with another training keeps the earlier optical weights, and has no score of them.
    if in_light is None or "optical" not in summary.results or not counts.keys() <= _RULES.keys():
        return
    if in_light.ridge.any():
        yield "λ of the optical weights", _span(in_light.ridge[in_light.ridge > 0], ".2g") + how
    yield "Optical weights", "trained with a penalty on large weights that cancel"


def _time(session: Session, summary: Summary) -> Facts:
    sittings = f", in {len(session.sittings)} separate parts" if len(session.sittings) > 1 else ""
    yield "Whole session", cost_text(summary) + sittings
    if procedure_class(session.kind).is_users_code:  # a row may pass through further layers
        return
    for phase, readout in _READOUTS.items():
        if readout in summary.results:
            yield f"One {readout} inference", f"{_row_cost(session, phase)}, without references and training"
    if "optical" in summary.results:
        work = "It weights the readings, and adds a constant for each output."
        yield "The computer after the optical weights", work


def _row_cost(session: Session, phase: str) -> str:
    """Returns the settles and the seconds that a row usually took in this phase."""
    steps = session.log.steps
    seconds = np.diff(steps["time_s"], prepend=0.0)
    phases = [each for each in np.unique(steps["phase"]).tolist() if phase_name(each.decode()) == phase]
    in_phase = np.isin(steps["phase"], phases) & (steps["status"] == Status.GOOD)
    _, row = np.unique(steps[["phase", "row"]][in_phase], return_inverse=True)
    parts = np.bincount(row)
    is_whole = parts >= np.median(parts)  # a stopped session may end within a row
    settles = round(np.median(np.bincount(row, steps["settles"][in_phase])[is_whole]))
    time_s = np.median(np.bincount(row, seconds[in_phase])[is_whole])
    return f"{counted(settles, 'settle')}, {time_s:.3g} s"


def _results(summary: Summary) -> Facts:
    for headline in headlines(summary):
        yield f"Result: {headline.label}", "; ".join([headline.with_caveat, *headline.lines])
    for finding in summary.findings:
        yield "Finding", finding
    for note in summary.notes:
        yield "Note", note


def _span(values: Floats, form: str) -> str:
    low = format(values.min(), form)
    high = format(values.max(), form)
    return low if low == high else f"{low} to {high}"
