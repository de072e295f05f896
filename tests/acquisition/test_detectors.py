"""Benches that have a spectrum analyser, or only one photodiode."""

from functools import cache
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from scipy.special import jv

import labelm
from lab import (
    DIGITAL,
    SMALL,
    Interrupter,
    Moment,
    carry_on,
    emulator,
    is_safe,
    opened,
    plan,
    replay,
    run,
    write_config,
)
from labelm.acquisition import Instruments
from labelm.emulator import LightFault
from labelm.errors import InputError
from labelm.experiment.design import check_of_the_nodes
from labelm.experiment.in_light import reading
from labelm.lifecycle import UnfinishedError, plan_new_rows
from labelm.optics import NODES
from labelm.optics.grid import Grid
from labelm.optics.traces import line_powers
from labelm.reports import write_report
from labelm.reports.tables import session_tables
from labelm.session import Detector, Status
from labelm.twins import Light

FEW = SMALL | {"training.repartitions": 1}
ANALYSER = {"bench.spectrometer": {"port": 3}}
ONLY_AN_ANALYSER = {"bench.spectrometer": {}, "bench.readout_filter": {"driver": "none"}}
ONE_PHOTODIODE = {"readout_filter.ports": [2]}
BENCHES = {
    "analyser": ANALYSER,
    "one photodiode": ONE_PHOTODIODE,
    "both": ANALYSER | ONE_PHOTODIODE,
    "only an analyser": ONLY_AN_ANALYSER,
}


def hidden(summary):
    return opened(summary).contents["hidden/power"]


def apart(first, second):
    """The worst row, as a relative norm."""
    return (np.linalg.norm(first - second, axis=1) / np.linalg.norm(second, axis=1)).max()


@pytest.fixture(scope="module")
def calm(tmp_path_factory):
    """Gives the plan and the summary of an undisturbed run on this bench. Each is made once."""

    @cache
    def calm(name):
        planned = plan("iris", FEW | BENCHES.get(name, {}))
        return planned, run(planned, tmp_path_factory.mktemp("calm"))

    return calm


@pytest.mark.parametrize(
    ("name", "settles_a_row"), [("analyser", 1), ("one photodiode", 31), ("both", 1), ("only an analyser", 1)]
)
def test_each_bench_reads_the_same_nodes_in_the_settles_that_were_planned(calm, name, settles_a_row):
    planned, summary = calm(name)
    notes = " ".join(planned.notes)
    assert ("no optical readout" in notes) == (name == "only an analyser")
    assert planned.cost.steps["hidden"] == 30 * settles_a_row
    # An analyser sweeps each of the brightest rows once, and only the readings tell how many those are.
    more_sweeps = opened(summary).log.done["response"] - planned.cost.steps.get("response", 0)
    assert more_sweeps == 0 or "bench.spectrometer" in BENCHES[name]
    assert summary["settles"] == planned.cost.settles + more_sweeps
    sweep_s = 0.5 + 0.6
    assert summary["bench_seconds"] == pytest.approx(
        planned.cost.bench_seconds + more_sweeps * sweep_s, abs=1.1
    )
    # Each port has a ripple of 0.1 dB of its own, and a notch loses 2 %.
    assert apart(hidden(summary), hidden(calm("two photodiodes")[1])) < 0.07
    assert list(summary["results"]) == (["digital"] if name == "only an analyser" else ["digital", "optical"])
    assert all(result["mean"] > 0.75 for result in summary["results"].values())
    assert replay(opened(summary))["reproduced"] is True


def test_the_optical_readout_stays_on_the_photodiodes_and_each_trace_is_kept(calm):
    session = opened(calm("analyser")[1])
    steps = session.log.steps
    assert set(steps["detector"][np.char.startswith(steps["phase"], b"optical")]) == {Detector.PHOTODIODES}
    row = steps[steps["phase"] == b"hidden"][:16]
    (sweep,) = set(row["sweep"])
    stored = session.contents["log/sweeps"]
    watts = line_powers(session.log.trace(sweep), Grid(*stored[["line_0_ghz", "spacing_ghz"]][sweep]), NODES)
    assert watts == pytest.approx(row["reading"].T.ravel()[:31])
    assert stored.itemsize < 2500
    assert stored["bins"][sweep] < 0.5 * stored["bins"][0]  # only the first sweeps cover all 81 lines
    assert session_tables(session)["steps"].settles.sum() == session.summary.as_json()["settles"]
    report = write_report([session.path])
    assert "spectrum analyser" in report.path.read_text("utf-8")


def test_an_analyser_whose_scale_is_a_line_off_counts_the_lines_as_the_filter_does(tmp_path, calm):
    summary = run(plan("iris", FEW | DIGITAL | ANALYSER | {"twin.spectrometer_offset_ghz": -19}), tmp_path)
    assert apart(hidden(summary), hidden(calm("two photodiodes")[1])) < 0.07


def test_a_sweep_follows_a_comb_that_grows_beyond_it(tmp_path):
    with labelm.bench(
        {}, ONLY_AN_ANALYSER | {"model.ideal": True, "model.theta_rad": 0, "model.epsilon": 0}, out=tmp_path
    ) as bench:
        bench.set_rf(bench.config.bench.rf.power_dbm + 8)
        (total, _), (outer, _) = bench.measure_raw("wide", [bench.setting(), bench.setting(port={23: 1})])
    assert outer / total == pytest.approx(jv(23, (7.87 + 2.18) * 10 ** (8 / 20)) ** 2, rel=0.03)


@pytest.fixture(scope="module", params=["analyser", "one photodiode"])
def to_disturb(request, tmp_path_factory):
    """Gives a plan, its undisturbed run, and the settles of its first eight rows."""
    rows, settles_a_row = (20, 1) if request.param == "analyser" else (12, 31)
    planned = plan("iris", FEW | DIGITAL | BENCHES[request.param] | {"task.rows": rows})
    return planned, run(planned, tmp_path_factory.mktemp("still")), 8 * settles_a_row


@pytest.mark.parametrize("drift", [(-0.3, -0.3, 0, 0), (0, 0, 0.3, 0), (0, 0, 0, 2)], ids=str)
def test_a_jump_is_felt_and_taken_back(tmp_path, monkeypatch, to_disturb, drift):
    planned, still, settles = to_disturb
    power = Light._before_the_readout_filter
    moment = Moment("hidden", settles)

    def moved(light):
        light.room.nudge = np.multiply(drift, moment.is_on)
        return power(light)

    monkeypatch.setattr(Light, "_before_the_readout_filter", moved)
    summary = run(planned, tmp_path, moment)
    assert summary["events"]["light"] >= 1
    assert apart(hidden(summary), hidden(still)) < 0.015


@pytest.mark.parametrize("phase", ["hidden", "optical 0"])
def test_a_run_with_an_analyser_is_resumed_and_predicts(tmp_path, calm, phase):
    def stop():
        raise KeyboardInterrupt

    with pytest.raises(UnfinishedError) as stopped:
        run(calm("analyser")[0], tmp_path, Moment(phase, 10, begin=stop))
    summary = carry_on(stopped.value.summary.session)
    assert replay(opened(summary))["reproduced"] is True
    if phase == "hidden":
        return
    (tmp_path / "new.csv").write_text("5.1,3.5,1.4,0.2\n6.9,3.2,5.7,2.3\n")
    both = {"readout.modes": "digital,optical"}
    predicted = run(
        plan_new_rows(Path(summary["session"]), tmp_path / "new.csv", both, dry_run=True), tmp_path
    )
    rows = session_tables(opened(predicted))["rows"]
    assert rows.digital_prediction.tolist() == rows.optical_prediction.tolist() == ["setosa", "virginica"]


@pytest.mark.parametrize("name", ["both", "one photodiode", "only an analyser"])
def test_through_the_real_drivers_lost_light_is_measured_again(tmp_path, monkeypatch, name):
    monkeypatch.setattr(Instruments, "_guard", lambda *_: None)  # its process costs as much as the run
    with emulator(BENCHES[name], seconds_per_read=0.52) as bench:
        moment = Moment(
            "hidden", 5, begin=lambda: bench.faults.light.append(LightFault("laser-off", reads=1))
        )
        settings = {"task.rows": 10, "training.repartitions": 1, "readout.modes": "digital"}
        settings["readout.nodes"] = 4 if name == "one photodiode" else 31
        summary = run(plan("iris", settings | {"bench": bench.bench}), tmp_path, moment)
        assert is_safe(bench)
    assert (opened(summary).log.steps["status"] == Status.DOUBTED).any()
    assert (hidden(summary).sum(axis=1) > 0.01).all()


def test_a_procedure_for_two_photodiodes_runs_on_one(tmp_path):
    ports = {line: 1 if line < 0 else 2 for line in range(-15, 16)}
    found = []
    for used in ([1, 2], [1]):
        with labelm.bench({"readout_filter": {"ports": used}}, out=tmp_path) as bench:
            found.append(bench.read(port=ports))
    assert found[1] == pytest.approx(found[0], rel=0.03)


def test_without_photodiodes_an_optical_readout_is_refused_by_the_plan():
    with pytest.raises(InputError, match="no photodiodes"):
        plan("iris", SMALL | ONLY_AN_ANALYSER | {"readout.modes": "optical"})


@pytest.mark.parametrize("name", BENCHES)
def test_check_and_monitor_work(cli, tmp_path, name):
    path = write_config(tmp_path / "b.yaml", {"model": {}})
    settings = [f"--set={key}={value}" for key, value in BENCHES[name].items()]
    (checked,) = cli("check", path, "--json", *settings).json
    assert checked["passed"]
    swept = cli("monitor", path, "--json", "--count", 16, "--sweep", *settings).json[-1]["spectrum"]
    assert np.divide(swept, sum(swept)) == pytest.approx(checked["spectrum"], abs=0.01)
    assert cli("monitor", path, "--count", 1, *settings).status == 0


def test_an_analyser_that_sees_no_light_fails_its_check(tmp_path, monkeypatch, calm):
    planned, _ = calm("analyser")
    monkeypatch.setattr(Light, "laser_on", property(lambda _: False, lambda *_: None), raising=False)
    with pytest.raises(UnfinishedError, match="analyser light check"):
        run(planned, tmp_path, Interrupter(500))


def uneven_db(line):
    """An analyser with 7 dB more loss than the photodiodes' paths, a tilt of 2 dB, and fringes."""
    return 7 + line / 15 + 0.7 * np.sin(1.9 * line)


@pytest.fixture
def uneven_analyser(monkeypatch):
    spectrum = Light.spectrum

    def uneven(light):
        frequency_ghz, power = spectrum(light)
        return frequency_ghz, power * 10 ** (-uneven_db(np.arange(len(power)) - len(power) // 2) / 10)

    monkeypatch.setattr(Light, "spectrum", uneven)


@pytest.mark.parametrize(("name", "width_ghz"), [("analyser", 14), ("both", 8)])
def test_the_weights_in_light_make_up_for_an_uneven_analyser(tmp_path, uneven_analyser, name, width_ghz):
    twin = {"twin.readout_filter": {"ripple_db": 0, "width_ghz": width_ghz, "block_db": 40}}
    settings = FEW | BENCHES[name] | twin | {"readout.modes": "optical"}
    left_db = []
    for seed in range(3 if width_ghz > 8 else 1):  # there, the noise on one faint line decides a single run
        with mock.patch.object(reading, "filters_for", wraps=reading.filters_for) as made:
            run(plan("iris", settings | {"seed": seed}), tmp_path)
        response = made.call_args.args[2]
        left_db.append((10 * np.log10(response.gain) - uneven_db(NODES))[:, np.abs(NODES) <= 11].std())
    assert np.mean(left_db) < 0.15  # of 0.7 dB


def test_the_model_is_checked_by_sweep_and_learns_an_uneven_analyser(tmp_path, uneven_analyser):
    settings = SMALL | ONLY_AN_ANALYSER | {"encoding.method": "trained", "training.repartitions": 1}
    session = opened(run(plan("iris", settings), tmp_path))
    assert session.log.done["model check"] == 14  # a sweep for each pattern
    assert check_of_the_nodes(session).error < 0.01


def test_one_photodiode_gives_raw_readings_before_it_has_read_the_dark(tmp_path):
    def procedure(bench):
        bench.store("raw", bench.measure_raw("raw", [bench.setting(port=2)])[0])

    results = labelm.run({"readout_filter": {"ports": [1]}}, procedure=procedure, out=tmp_path)
    unlit, lit = results.arrays["raw"]
    assert abs(unlit) < 0.01 * lit
