from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pytest

import lab
from labelm.acquisition import Recording, Station
from labelm.config import BenchConfig, load_config
from labelm.experiment.design import fit_encoders, set_up
from labelm.experiment.hidden_layer import measure_task
from labelm.learning import repartition
from labelm.machine import Machine, Problem, evaluate
from labelm.machine.rules import BuiltInRule
from labelm.optics import LINES, NODES
from labelm.optics.noise import Noise
from labelm.session import layout
from labelm.studies import tune as tuning
from labelm.studies.search import rf_levels_dbm
from labelm.studies.twin_layer import twin_layer, twin_simulation
from labelm.tables import load_task

ROWS = 60
SMALL = {"task": {"file": "table.csv"}, "readout": {"modes": "digital"}}


@pytest.fixture
def table():
    """A smooth function of two features."""

    def write(path="table.csv", spoilt=slice(0)):
        values = np.random.default_rng(0).random((ROWS, 3))
        values[:, 2] = values[:, 0] * values[:, 1] + values[:, 1] ** 2
        values[spoilt] = 5 - 9 * values[spoilt, ::-1]
        np.savetxt(path, values, "%.5f", ",", header="a,b,y", comments="")

    return write


@pytest.fixture
def finding(monkeypatch):
    """Put these changes in the search's place."""
    return lambda changes: monkeypatch.setattr(tuning, "search", lambda *_: changes)


def test_a_weak_drive_is_raised_as_far_as_the_limit_and_the_config_runs_as_reported(config, command, table):
    bench = {"rf": {"power_dbm": -5, "max_power_dbm": -1.2}, "model": {"m1": 0.05, "m2": 0.02}}
    path = config("old/config.yaml", **SMALL, bench=bench)
    table("old/table.csv")
    found = command("tune", path, "--write", "new/deep/tuned.yaml", "--json")
    assert found["results"]["digital"]["mean"] < found["untuned"]["digital"]["mean"] / 2
    assert any("new calibration" in note for note in found["notes"])
    tuned = load_config(Path(found["config"])).bench
    assert -5 < tuned.rf.power_dbm == found["changes"]["rf_level_dbm"] <= -1.2
    factor = 10 ** ((tuned.rf.power_dbm + 5) / 20)
    assert (tuned.expected.parameters.m1, tuned.expected.parameters.m2) == pytest.approx(
        (0.05 * factor, 0.02 * factor)
    )

    Path("cal.yaml").write_text("rf: {power_dbm: -6}\nmodel: {m1: 0.04}")
    pointed = load_config(Path(found["config"]), ["bench=cal.yaml"]).bench
    assert (pointed.rf.power_dbm, pointed.model.at_power_dbm) == (tuned.rf.power_dbm, -6)

    run = command("run", found["config"], "--json")
    assert run["results"] == found["results"]
    assert any("saw no test row" in note for note in run["notes"])
    assert "may have seen" in command("plan", found["config"], "--set", "seed=1")


def test_the_test_rows_have_no_say_in_the_search(config, command, table):
    path = config(**SMALL)
    table()
    first = command("tune", path, "--write", "first.yaml", "--json")
    table(spoilt=~repartition(ROWS, 0.7, 1, seed=0)[0])
    second = command("tune", path, "--write", "second.yaml", "--json")
    assert first["changes"] and Path("first.yaml").read_bytes() == Path("second.yaml").read_bytes()
    assert second["results"]["digital"]["mean"] > 5 * first["results"]["digital"]["mean"]


def test_a_long_table_is_searched_on_a_sample_of_its_training_rows(
    config, command, table, finding, monkeypatch
):
    monkeypatch.setattr(tuning, "_MOST_SEARCHED_ROWS", 20)
    table()
    finding({})
    found = command("tune", config(**SMALL), "--set", "training.repartitions=3", "--json")
    assert any("has one repartition" in note for note in found["notes"])
    assert found["searched_rows"] == 20
    assert any("saw no test row" in note for note in found["notes"])


@pytest.mark.parametrize(("limit", "highest"), [(None, -5), (-5, -5), (-3.3, -3.3), (20, 1)])
def test_no_level_above_the_limit_is_tried(limit, highest):
    levels = rf_levels_dbm(BenchConfig.model_validate({"rf": {"max_power_dbm": limit}}))
    assert (levels[0], max(levels)) == (-5, highest)


@pytest.mark.parametrize(
    ("new", "complaint"), [("config.yaml", "never replaced"), ("config.yaml/a", "cannot write")]
)
def test_a_config_that_cannot_be_written_is_refused_before_the_search(
    config, command, monkeypatch, new, complaint
):
    monkeypatch.setattr(tuning, "search", lambda *_: pytest.fail("searched"))
    before = (path := config()).read_bytes()
    assert complaint in command("tune", path, "--write", new, status=2)
    assert path.read_bytes() == before


@pytest.mark.parametrize("level_dbm", [-5.0, -7.0])
def test_a_real_bench_keeps_its_instruments_and_is_never_touched(config, command, table, finding, level_dbm):
    bench = Path("bench.yaml")
    bench.write_text(
        "rf: {driver: manual, power_dbm: -5, max_power_dbm: 0}\n"
        "input_filter: {driver: 'lab:Input', slot: 1}\n"
        "readout_filter: {driver: 'lab:Readout'}\n"
        "photodiodes: {driver: 'lab:Diodes'}\n"
    )
    table()
    finding({"rf_level_dbm": level_dbm})
    printed = command("tune", config(**SMALL, bench=bench.name), "--write", "new/tuned.yaml")
    assert "SIMULATED" in printed and "not calibrated" in printed
    new = Path("new/tuned.yaml")
    tuned = load_config(new).bench
    assert (tuned.rf.power_dbm, tuned.rf.max_power_dbm) == (level_dbm, 0)
    assert (tuned.input_filter.options, tuned.driver_folder) == ({"slot": 1}, Path().resolve())
    assert "bench: ../bench.yaml" in new.read_text(encoding="utf-8")


def test_tuning_again_on_other_rows_does_not_pass_for_unseen(config, command, table, finding):
    table()
    finding({})
    command("tune", config(**SMALL), "--write", "once.yaml")
    assert "tuned before" in command("tune", "once.yaml", "--write", "twice.yaml", "--set", "seed=1")
    assert "may have seen" in command("plan", "twice.yaml")


def test_the_searchs_hidden_layer_is_that_of_a_dry_run(config, command):
    faults = {"offset_ghz": 1.5, "attenuation_error": 0.05, "ripple_db": 0.5}
    model = {"input_filter": faults, "readout_filter": faults, "noise_relative": 0, "laser_drift": 0}
    path = config(task={"dataset": "iris", "rows": 20}, readout={"modes": "digital"}, bench={"model": model})
    with h5py.File(command("run", path, "--json")["session"]) as file:
        measured = file["hidden/power"][()]
    loaded = load_config(path)
    task = load_task(loaded.task, loaded.seed)
    encoder = Machine.of(loaded).encoding.draft(Problem.of(loaded, task, 1), loaded.bench.expected)
    fields = encoder.fields(encoder.inputs(task.features))[:, 0]
    computed = twin_layer(loaded.bench, loaded.seed, fields)
    assert computed == pytest.approx(measured, abs=2e-4)
    assert np.abs(loaded.bench.ideal().hidden_power(fields) - measured).max() > 5e-3


@pytest.mark.parametrize("computing", [{}, {"encoding.method": "random", "training.acquire": "probe"}])
def test_on_a_noisy_bench_the_search_trains_the_weights_that_a_run_puts_in_light(monkeypatch, computing):
    given = []
    train = BuiltInRule.train

    def noting(rule, rows, goal, light_noise=None):
        if light_noise:
            given.append((rows, light_noise))
        return train(rule, rows, goal, light_noise)

    monkeypatch.setattr(BuiltInRule, "train", noting)
    settings = {"task.rows": 30, "twin.noise_relative": 0.01, "readout.modes": "optical"} | computing
    plan = lab.plan("wine", settings)
    given.clear()
    session = lab.opened(lab.run(plan, Path("runs")))
    rows, noise = given[0]
    (in_light,) = session.get(layout.OPTICAL_WEIGHTS_OF.of("")).weights
    problem = Problem.of(session.config, session.task, 1)
    hidden = np.zeros((30, rows.hidden.shape[1]))
    hidden[problem.repartitions[0].training] = rows.hidden

    def miss(twins):
        on_equal_rows = replace(twins, measured=lambda *_: hidden, computed=lambda *_: hidden)
        (tested,) = evaluate(Machine.of(session.config), problem, on_equal_rows)
        return np.linalg.norm(tested.predictor.weights - in_light) / np.linalg.norm(in_light)

    twins = twin_simulation(session.config)
    assert miss(replace(twins, noise=noise, light_noise=noise)) < 1e-4
    assert miss(replace(twins, noise=noise, light_noise=Noise(0, 0))) > 1e-3
    # The run has measured its noise, which it knows to a tenth, and has averaged it down.
    assert miss(twins) < 0.03
    assert twins.light_noise.sigma(1.0) == pytest.approx(noise.sigma(1.0), rel=0.1)
    nodes = twins.measured(np.ones((300, len(LINES))), NODES)
    brightest = nodes[:, nodes[0].argmax()]
    assert brightest.std() == pytest.approx(noise.sigma(brightest.mean()), rel=0.2)


def test_from_equal_readings_of_the_probes_the_search_trains_the_weights_of_a_run():
    settings = {"task.rows": 60, "task.features": [3, 4], "training.acquire": "probe"}
    settings |= {"readout.modes": "digital", "twin.noise_relative": 0.003}
    session = lab.opened(lab.run(lab.plan("iris", settings), Path("runs")))
    (of_the_run,) = session.get(layout.TRAINED).weights
    station = Station(Recording(session))
    setup = set_up(station)
    (layer,) = measure_task(station, setup, fit_encoders(station, setup).each)
    in_steady_light = layer.power / layer.rows.light[:, None]
    in_steady_light[layer.computed] = np.nan
    assert len(layer.computed) == 20

    twins = replace(twin_simulation(session.config), measured=lambda *_: in_steady_light)
    (tested,) = evaluate(setup.machine, setup.problem, twins)
    assert np.linalg.norm(tested.predictor.weights - of_the_run) < 1e-4 * np.linalg.norm(of_the_run)


def test_an_analysers_nodes_have_none_of_the_readout_filters_crosstalk():
    analyser = {"spectrometer": {"driver": "simulated", "port": 3}}
    fields = np.ones((200, len(LINES)))

    def nodes(width_ghz):
        bench = BenchConfig.model_validate(analyser | {"twin": {"readout_filter": {"width_ghz": width_ghz}}})
        return twin_layer(bench, 0, fields).mean(axis=0)

    assert nodes(20) == pytest.approx(nodes(1))


def test_capacity_is_not_tuned(config, command):
    assert "labelm scan" in command("tune", config(task={"dataset": "capacity"}), status=2)


def test_the_search_finds_a_module_that_is_imported_late(config, command, table):
    path = config("lab/config.yaml", **SMALL, encoding={"method": "mine.py:encode"})
    table("lab/table.csv")
    Path("lab/late.py").write_text("SLOPE = 0.3")
    Path("lab/mine.py").write_text(
        "import numpy as np\n"
        "def encode(u, lines):\n"
        "    import late\n"
        "    return np.exp(1j * late.SLOPE * (u[:, :1] * lines + u[:, 1:] * lines**2 / 9))\n"
    )
    found = command("tune", path, "--write", "tuned.yaml", "--set", "readout.nodes=6", "--json")
    assert found["results"]["digital"]["mean"] < 0.9  # the mean scores 1


@pytest.mark.parametrize("rule", ["lda", "logistic"])
def test_the_rules_that_it_can_choose_survive_in_light(config, command, rule):
    path = config(training={"rule": rule}, readout={"modes": "optical"})
    assert command("run", path, "--json")["results"]["optical"]["mean"] > 0.9  # chance is a third
