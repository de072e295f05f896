"""A session's methods paragraph. Every statement in it is read from what the session holds."""

import json
from collections import Counter
from collections.abc import Iterator

import numpy as np

from labelm.acquisition.drift import model_from
from labelm.arrays import Floats
from labelm.config.instruments import FURTHER
from labelm.lifecycle import Summary
from labelm.machine import Machine
from labelm.parts.design import stored_encoder
from labelm.procedures import procedure_class
from labelm.reports.readings import computed_rows, measured_rows
from labelm.session import Session, Status, layout
from labelm.wording import (
    METRIC_NAMES,
    OWN_PHASES,
    capacity_lines,
    capacity_text,
    duration_text,
    evidence_text,
    headline_text,
    phase_name,
    rivals_text,
    verdict_lines,
)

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
_READOUTS = {"hidden": "read out digitally", "optical": "read out in light"}


def methods_paragraph(session: Session, summary: Summary) -> str:
    """Returns the paragraph, for a session of any kind."""
    sentences = [*_origin(session, summary), *_bench(session), *_data(session), *_encoding(session)]
    sentences += [*_rows(session), *_training(session), *_time(session, summary), *_results(summary)]
    return " ".join(sentences)


def _origin(session: Session, summary: Summary) -> Iterator[str]:
    software = f"labelm {session.get(layout.SOFTWARE).get('labelm')}"
    day = session.get(layout.CREATED)[: len("2026-03-01")]
    if session.simulated:
        stand_ins = "simulated" if session.on_twins else "emulated"
        yield f"All readings are SIMULATED: {software} took them on {day} from {stand_ins} instruments."
    else:
        yield f"The readings were measured on an optical bench with {software}, starting on {day}."
    if layout.REPLAY_OF in session:
        yield f"This is a new analysis of the readings of {session.get(layout.REPLAY_OF)}."
    if layout.TRAINED_IN in session:
        yield f"The machine was trained in {session.get(layout.TRAINED_IN)}, and is applied here to new rows."
    procedure = procedure_class(session.kind)
    if not procedure.has_plan:
        yield "The steps were called by hand, so there is no analysis to replay."
    if procedure.is_users_code:
        yield f"The steps followed the authors' own procedure, {session.config.procedure}."
    if not summary["complete"]:
        planned = f"{session.expected_steps:,} settles"
        yield f"The session is PARTIAL: it stopped after {session.log.settles:,} of {planned}."


def _bench(session: Session) -> Iterator[str]:
    bench = session.config.bench
    steps = session.log.steps[session.log.steps["status"] == Status.GOOD]
    levels_dbm = steps["rf_dbm"][steps["rf_on"] == 1]
    level = f" and {_span(levels_dbm, '.2f')} dBm" if len(levels_dbm) else ""
    yield f"The laser was at {bench.laser_thz:.4f} THz, and the RF at {bench.rf.frequency_ghz:g} GHz{level}."
    model = (bench.as_simulated() if session.on_twins else bench).expected.parameters
    known = "as calibrated" if bench.model.calibrated else "assumed, and not calibrated"
    at_the_start = session.find(layout.BASELINE)
    if at_the_start and at_the_start.corrects and not (session.on_twins or bench.model.calibrated):
        model = model_from(bench, at_the_start).parameters
        known = "fitted to the run's first readings, and not calibrated"
    depths = f"m1 = {model.m1:.3g} rad and m2 = {model.m2:.3g} rad"
    if layout.FIT not in session:
        yield f"The modulation depths were {depths} ({'as simulated' if session.on_twins else known})."
    units = [] if session.on_twins else _units(session)
    if units:
        yield f"The instruments{', as emulated,' if session.simulated else ''} were {', '.join(units)}."
    waits_s = steps["wait_s"][steps["wait_s"] > 0]
    if (steps["sweep"] >= 0).any():
        yield "The nodes were read from the sweeps of an optical spectrum analyser."
    readings = steps["readings"][~np.isin(steps["phase"], [name.encode() for name in OWN_PHASES])]
    if readings.max(initial=0) > 1:
        yield f"Each step was the mean of {_span(readings, 'd')} readings."
    if len(waits_s):
        yield f"A settle, the wait from a setting to its reading, took {1000 * np.median(waits_s):.0f} ms."


def _units(session: Session) -> list[str]:
    """Returns the maker, model and role of each instrument of any sitting, each once."""
    units = []
    for sitting in session.sittings:
        for role, instrument in json.loads(sitting.instruments).items():
            name = "RF generator" if role == "rf" else role.removeprefix(FURTHER).replace("_", " ")
            identity = instrument["identity"]
            units.append(f"{identity['maker']} {identity['model']} ({name})".strip())
    return list(dict.fromkeys(units))


def _data(session: Session) -> Iterator[str]:
    if layout.TASK not in session:
        return
    task = session.task
    classes = f" in {len(task.classes)} classes" if task.classes else ""
    size = f"{len(task.target):,} rows of {len(task.feature_names)} features"
    yield f"The data ({task.source}) had {size}, and the target was {task.target_name}{classes}."
    drawn = session.find(layout.REPARTITIONS)
    if drawn is None or layout.TRAINED_IN in session:
        return
    training = _span(drawn.is_training.sum(axis=1), ",")
    tests = _span(drawn.is_test.sum(axis=1), ",")
    times = f"{len(drawn):,} times" if len(drawn) > 1 else "once"
    yield (
        f"The rows were split {times}, {_SPLITS.get(drawn.split.kind, drawn.split.kind)}, into {training} "
        f"training rows and {tests} test rows (seed {session.config.seed})."
    )
    if len(drawn.split.unused):
        yield f"Another {len(drawn.split.unused):,} rows were in neither."
    if session.config.training.tuned_on:
        yield "The settings had been tuned on a simulation."


def _encoding(session: Session) -> Iterator[str]:
    encoder = stored_encoder(session) if layout.DESIGN in session else None
    if encoder is None:
        return
    encoding = Machine.of(session.config).encoding
    components = encoding.components(session.task)
    if components:
        yield f"The features were reduced to {components} principal components."
    settings = session.config.encoding
    if encoder.feature_lines is not None:
        design = session.get(layout.DESIGN)
        placement = "strongest" if design.has_moved_features else settings.placement
        lines = "; ".join(", ".join(map(str, each)) for each in design.lines.tolist())
        yield (
            f"Each input set the attenuation of d = {settings.repeat} comb lines "
            f"({settings.scale} scale, {placement} placement). In the inputs' order, those were {lines}."
        )
    elif encoder.digital_work:
        yield f"The inputs were written onto the comb by {settings.method} masks. {encoder.digital_work}"
    else:
        yield f"The computer made the input filter's fields by the authors' own code, {settings.method}."
    yield f"The hidden layer had {encoder.mask_count * len(session.get(layout.DESIGN).nodes)} nodes."


def _rows(session: Session) -> Iterator[str]:
    if layout.DESIGN not in session or layout.REPARTITIONS not in session:
        return
    read = "simulated" if session.simulated else "measured"
    rows = measured_rows(session).sum()
    if rows:
        yield f"Its nodes were {read} for {rows:,} rows."
    computed = 0 if layout.TRAINED_IN in session else int(computed_rows(session).sum())
    if computed:
        source = "a fit to those rows" if len(session.get(layout.DESIGN).probes) else "the optical model"
        yield f"For {computed:,} training rows they were computed from {source}, and not measured."


def _training(session: Session) -> Iterator[str]:
    training = session.config.training
    if layout.RULE_WITHOUT_WEIGHTS in session:
        yield f"The readout was the authors' own estimator, {training.rule}."
    trained = session.find(layout.TRAINED)
    encoder = stored_encoder(session) if trained else None
    if trained is None:
        return
    if encoder and encoder.rule:
        yield "The output weights were trained with the masks, by gradient descent on the optical model."
        return
    counts = Counter(trained.rule)
    rules = [_RULES.get(rule, f"the authors' own estimator, {rule}") for rule in counts]
    if len(counts) > 1:
        rules = [f"{rule} ({count} times)" for rule, count in zip(rules, counts.values(), strict=True)]
    weights = ", with all classes weighing the same" if training.class_weights == "balanced" else ""
    yield f"The output weights were found by {' or '.join(rules)}{weights}."
    how = ", chosen by cross-validation on the training rows" if training.fixed_ridge is None else ""
    if "digital" in session.config.readout.modes and trained.ridge.any():
        yield f"The digital readout had {_ridge_text(trained.ridge[trained.ridge > 0])}{how}."
    in_light = session.find(layout.OPTICAL_WEIGHTS)
    if in_light is None or not counts.keys() <= _RULES.keys():
        return
    ridge = f"{_ridge_text(in_light.ridge[in_light.ridge > 0])}{how}, and " if in_light.ridge.any() else ""
    yield f"The weights in light had {ridge}a penalty on large weights that cancel."
    if not len(in_light.ridge):
        yield "The session is too old to hold their λ."


def _ridge_text(values: Floats) -> str:
    if np.ptp(values) == 0:
        return f"λ = {values[0]:.2g}"
    return f"λ from {_span(values, '.2g')} over the repartitions (median {np.median(values):.2g})"


def _time(session: Session, summary: Summary) -> Iterator[str]:
    steps = session.log.steps
    clock = "simulated bench time" if session.simulated else "bench time"
    sittings = f", in {len(session.sittings)} separate parts" if len(session.sittings) > 1 else ""
    duration = duration_text(session.log.time_s)
    yield f"The session took {session.log.settles:,} settles and {duration} of {clock}{sittings}."
    seconds = np.diff(steps["time_s"], prepend=0.0)
    phases = np.unique(steps["phase"]).tolist()
    for phase, readout in _READOUTS.items():
        its_phases = [each for each in phases if phase_name(each.decode()) == phase]
        in_phase = np.isin(steps["phase"], its_phases) & (steps["status"] == Status.GOOD)
        if in_phase.any() and (phase != "hidden" or "digital" in session.config.readout.modes):
            _, row = np.unique(steps[["phase", "row"]][in_phase], return_inverse=True)
            parts = np.bincount(row)
            is_whole = parts >= np.median(parts)  # a stopped session may end within a row
            settles = round(np.median(np.bincount(row, steps["settles"][in_phase])[is_whole]))
            time_s = np.median(np.bincount(row, seconds[in_phase])[is_whole])
            yield (
                f"One inference {readout} took {settles} {'settle' if settles == 1 else 'settles'} and "
                f"{time_s:.3g} s of {clock}, without references and training."
            )
    if summary.get("retrainings"):
        yield f"As the bench drifted, the weights in light were trained anew ({summary['retrainings']} ×)."
    unused = int(np.count_nonzero(steps["status"] != Status.GOOD))
    if unused:
        yield f"Of the steps, {unused:,} failed or may have been spoilt, and are not used."


def _results(summary: Summary) -> Iterator[str]:
    for name, result in summary.get("results", {}).items():
        metric = METRIC_NAMES[result["metric"]]
        yield f"The {name} {metric} was {headline_text(result)}: {evidence_text(result)}."
        if rivals_text(result):
            yield f"The same rows gave: {rivals_text(result)}."
        if verdict_lines(result):
            difference, verdict = verdict_lines(result)
            yield f"Paired {difference}. {verdict}"
    if "capacity" in summary:
        capacity = summary["capacity"]
        yield f"The capacity was {capacity_text(capacity)}: {'; '.join(capacity_lines(capacity))}."
    if summary.get("findings"):
        yield "It found: " + " ".join(f"{finding.rstrip('.')}." for finding in summary["findings"])


def _span(values: Floats, form: str) -> str:
    low = format(values.min(), form)
    high = format(values.max(), form)
    return low if low == high else f"{low} to {high}"
