"""The bench from a notebook, and the manual's own procedure: run, interrupted, resumed and replayed."""

import re
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.special import jv

import labelm
from lab import ROOT, Interrupter, Moment, Saboteur, emulator, is_safe, stepping
from labelm.acquisition import FailedCheckError
from labelm.emulator import Faults
from labelm.optics import LINES, NODES, Notches
from labelm.session import Session

pytestmark = pytest.mark.usefixtures("quick", "undrawn")

MANUAL = (ROOT / "docs" / "extend.md").read_text("utf-8")
IDEAL = {"model": {"ideal": True, "epsilon": 0}}


@pytest.fixture
def example(cli):
    for name, text in re.findall(r"<!-- file: (\S+) -->\n```\w+\n(.*?)```", MANUAL, re.DOTALL):
        Path(name).write_text(text, "utf-8")


def test_the_manuals_example_is_planned_interrupted_resumed_and_replayed(cli, example):
    (planned,) = cli("plan", "comb.yaml", "--json").json
    (whole,) = cli("run", "comb.yaml", "--json").json
    assert planned["phases"]["spectrum"] == 7 * 16
    assert whole["settles"] == pytest.approx(
        planned["settles"], abs=30
    )  # the twins compress, so a spectrum may be confirmed
    assert whole["returned"]["db_per_db"] == pytest.approx(0.75, abs=0.04)  # 0.7 for PM1, and 0.95 for PM2

    with stepping(Moment("spectrum", 3 * 16 + 5, begin=Interrupter(1).step)):
        (stopped,) = cli("run", "comb.yaml", "--json").json
    assert len(labelm.load(stopped["session"]).tables["spectra"]) == 3
    (resumed,) = cli("resume", stopped["session"], "--json").json
    assert (Session.read(Path(resumed["session"])).log.steps["phase"] == b"spectrum").sum() < 9 * 16
    assert resumed["returned"] == pytest.approx(whole["returned"], abs=0.01)
    assert cli("replay", resumed["session"], "--json").json[0]["reproduced"] is True

    Path("comb.py").write_text(Path("comb.py").read_text().replace("-17", "-16"))
    assert "recorded with another RF level" in cli("replay", resumed["session"]).err


def test_looking_at_a_session_never_runs_its_procedure(cli, example, monkeypatch):
    (ran,) = cli("run", "comb.yaml", "--json").json
    Path("comb.py").write_text("raise SystemExit('ran')")
    assert [
        cli(*words).status for words in (["list"], ["report", ran["session"]], ["export", ran["session"]])
    ] == [0] * 3
    assert labelm.load(ran["session"]).arrays["depth_rad"].shape == (7,)
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    assert "outside this folder" in cli("replay", ran["session"]).err


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("def f(bench):\n    1 / 0", "p.py, line 2: ZeroDivisionError"),
        ("def g(bench): ...", "has no function or class 'f'"),
        ("def f(bench): bench.set_rf(3)", "above rf.max_power_dbm"),
        ("def f(bench): bench.spectrum({0: -3})", "cannot be negative"),
        ("def f(bench): bench.read(port=3)", "ports are [1, 2]"),
        ("def f(bench): bench.store('a/b', 1)", "is no name"),
        ("def f(bench): return bench", "can return real numbers"),
        ("def f(bench): return 1j", "can return real numbers"),
        ("def f(bench): bench.set_rf(True)", "Give a finite number"),
        ("def f(bench): bench.measure('x', [bench.setting()])", "a list of lists of settings"),
        ("def f(b): s = b.setting(); b.set_rf(None); b.measure('x', [[s]])", "it is now off"),
        ("import labelm\nlabelm.bench()", "uses the bench as it is imported"),
    ],
)
def test_a_bad_procedure_is_refused_before_a_session_begins(cli, text, message):
    Path("p.py").write_text(text)
    Path("p.yaml").write_text("procedure: p.py:f\nbench: {rf: {max_power_dbm: 0}}")
    outcome = cli("run", "p.yaml")
    assert (outcome.status, message in " ".join(outcome.err.split()), list(Path().glob("runs/*"))) == (
        2,
        True,
        [],
    )


def test_a_long_name_and_a_random_choice_survive_a_resume(tmp_path):
    def procedure(bench):
        for db in bench.decide("levels", lambda: np.random.default_rng().uniform(0, 9, 4)):
            bench.spectrum({0: db}, name="a rather long name, with a λ in it")

    with stepping(Interrupter(60)), pytest.raises(KeyboardInterrupt):
        labelm.run({}, procedure=procedure, out=tmp_path)
    (path,) = tmp_path.glob("*.h5")
    steps = labelm.resume(path, procedure=procedure).tables["steps"]
    assert 4 * 16 <= (steps.phase == "a rather long name, with a λ in it").sum() < 5 * 16
    assert labelm.replay(path, procedure=procedure).summary["reproduced"] is True


def test_phase_goes_through_the_drivers_and_turns_the_second_modulator_against_the_first(tmp_path):
    with emulator(IDEAL) as served, labelm.bench(served.bench, out=tmp_path) as bench:
        power = bench.spectrum(phase_rad={line: np.pi * line for line in range(-39, 40)})
        halves = bench.read(port={line: 1 if line < 0 else 2 for line in range(-39, 40) if line})
        bench.store("halves", halves)
    assert is_safe(served)
    assert power == pytest.approx(jv(bench.lines, 7.87 - 2.18) ** 2, abs=2e-4)
    assert halves == pytest.approx([(1 - jv(0, 7.87 + 2.18) ** 2) / 2] * 2, abs=2e-4)
    results = labelm.load(bench.path)
    assert (results.state, results.arrays["halves"].tolist()) == ("complete", halves.tolist())
    assert results.tables["spectra"].filter(like="line").to_numpy()[0] == pytest.approx(power)


def test_across_cells_the_bench_stays_open_until_a_reading_is_interrupted(tmp_path):
    with emulator() as served:
        first = labelm.bench(served.bench, out=tmp_path)
        bench = labelm.bench(served.bench, out=tmp_path)
        assert labelm.load(first.path).state == "complete"
        with pytest.raises(labelm.InputError, match="above rf"):
            bench.set_rf(20)
        bench.spectrum()
        bench.note("kept")
        assert served.counts()["rf_on"]
        with stepping(Interrupter(3)), pytest.raises(KeyboardInterrupt):
            bench.spectrum()
        assert is_safe(served)
    with pytest.raises(labelm.InputError, match="closed"):
        bench.spectrum()
    results = labelm.load(bench.path)
    assert (results.state, results.summary["notes"], len(results.tables["spectra"])) == (
        "interrupted",
        ["kept"],
        1,
    )


def test_an_error_in_the_users_code_is_theirs_and_leaves_the_bench_safe(tmp_path):
    with emulator() as served, pytest.raises(KeyError), labelm.bench(served.bench, out=tmp_path) as bench:
        raise KeyError
    assert (is_safe(served), labelm.load(bench.path).state) == (True, "failed")


def test_a_config_may_be_a_dict_and_a_notebook_sees_the_progress(tmp_path, monkeypatch):
    shown = []
    line = SimpleNamespace(update=lambda bundle, raw: shown.append(bundle["text/plain"]))
    notebook = SimpleNamespace(
        display=SimpleNamespace(display=lambda *_, **__: line), get_ipython=lambda: SimpleNamespace(kernel=1)
    )
    monkeypatch.setitem(sys.modules, "IPython", notebook)
    monkeypatch.setattr("labelm.reports.leave_report", lambda path: None)
    config = {"task": {"dataset": "iris", "rows": np.int64(20)}, "training": {"repartitions": 1}}
    settles = labelm.run(config, out=tmp_path).summary["settles"]
    assert f"{settles} of {settles} settles" in shown[-1]


@pytest.mark.parametrize("level_dbm", [None, -17])
def test_neither_a_pause_nor_a_fault_moves_the_rf_from_where_the_user_set_it(tmp_path, level_dbm):
    with labelm.bench({"task": {"dataset": "iris"}}, out=tmp_path) as bench:
        opening, runner = len(bench._live.log), bench._live.runner
        bench.set_rf(level_dbm)
        runner.pause(60)
        light = runner.instruments.photodiodes._light
        with stepping(Saboteur(5, lambda: setattr(light.room, "brightness", 0.5))):
            power = bench.spectrum()
        assert (power.sum(), len(bench.task.target)) == (pytest.approx(0.97, abs=0.04), 150)
    steps = Session.read(bench.path).log.steps[opening:]
    assert set(steps["rf_dbm"]) == {level_dbm or -np.inf}
    assert (steps["status"] == 2).any()


@pytest.mark.parametrize("fault", ["laser-off@{}+6", "rf-tripped@{}+20"])
def test_a_fault_at_another_rf_level_leaves_no_spectrum_spoilt(tmp_path, fault):
    with emulator(IDEAL) as served, labelm.bench(served.bench, out=tmp_path) as bench:
        bench.set_rf(-17)
        served.faults = Faults.parse([fault.format(served.steps + 3)])
        assert bench.spectrum() == pytest.approx(jv(bench.lines, 10.05 * 10**-0.6) ** 2, abs=2e-4)


def test_what_a_procedure_stored_survives_its_failure_and_what_it_returns_is_replayed(tmp_path):
    factors = iter([1, 0, 1, 2])

    def procedure(bench):
        bench.store("power", power := bench.spectrum())
        bench.note("so far")
        return {"peak": power.max() * (1 / next(factors)), "line": power.argmax()}

    with pytest.raises(labelm.LabelmError, match="ZeroDivisionError"):
        labelm.run({}, procedure=procedure, out=tmp_path)
    failed = labelm.load(*tmp_path.glob("*.h5"))
    assert (failed.arrays["power"].shape, failed.summary["notes"]) == ((31,), ["so far"])
    assert isinstance(labelm.resume(failed.path, procedure=procedure).summary["returned"]["line"], int)
    assert labelm.replay(failed.path, procedure=procedure).summary["differences"] == [
        "what the procedure returned"
    ]


def test_a_change_of_the_light_and_of_theta_that_is_meant_is_not_undone(tmp_path):
    with labelm.bench({"task": {"dataset": "iris"}}, out=tmp_path) as bench:
        room = bench._live.runner.instruments.photodiodes._light.room
        bench.hold_still(False)
        for theta_rad, brightness in ((0.3, 0.5), (2.0, 0.1), (0.0, 1.0)):
            room.nudge[2] = theta_rad
            room.brightness = brightness
            expected = bench.config.bench.expected.moved([0, 0, theta_rad, 0]).nodes(
                np.ones(len(LINES)), Notches(NODES, (1, 2))
            )
            for _ in range(3):
                assert bench.spectrum() == pytest.approx(expected, abs=0.012)
    log = Session.read(bench.path).log
    assert not log.events
    assert not log.steps["turn_rad"].any()
    assert not log.steps["trim_db"].any()


LAMP = """
from labelm_drivers import Identity, Instrument

class Lamp(Instrument):
    level = 0
    def connect(self): return Identity("Lab", "Lamp", "1")
    def close(self): pass
"""


def test_a_further_instrument_is_set_and_asked_by_hand_and_its_failure_closes_the_bench(cli, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("lab_lamp.py").write_text(LAMP)
    with emulator() as served:
        bench = labelm.bench(served.bench | {"instruments": {"lamp": {"driver": "lab_lamp:Lamp"}}})
        bench.set("lamp", "level", 3)
        assert bench.ask("lamp", "level") == 3
        with pytest.raises(labelm.LabelmError, match="levle"):
            bench.ask("lamp", "levle")
        assert is_safe(served)
    assert labelm.load(bench.path).state == "failed"


def test_a_bench_that_fails_its_checks_is_not_opened_and_offers_no_resume(tmp_path):
    with pytest.raises(FailedCheckError):
        labelm.bench({"model": {"laser_offset_ghz": 8}}, out=tmp_path)
