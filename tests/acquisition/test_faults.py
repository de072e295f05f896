"""Whole experiments through the real drivers, against an emulated bench that misbehaves."""

import io
import os
from dataclasses import replace

import h5py
import numpy as np
import pytest

import wsapi_standin
from lab import (
    DIGITAL,
    Interrupter,
    Moment,
    Saboteur,
    carry_on,
    emulator,
    is_safe,
    opened,
    plan,
    posix_only,
    replay,
    run,
    same_within_noise,
    stepping,
)
from labelm.acquisition import Instruments, Observer
from labelm.emulator import Faults, LightFault, Once
from labelm.errors import LabelmError
from labelm.lifecycle import UnfinishedError, run_queue
from labelm.session import Status
from labelm_drivers import KeysightDaq

TINY = DIGITAL | {"task.rows": 20, "training.repartitions": 1, "readout.nodes": 8}
ROW = 4
"""Steps. The first reference comes after 16 rows."""


@pytest.fixture(autouse=True)
def guardian(request, monkeypatch):
    """Its process costs as much as a run. The first test has it, and tests/safety tests what it does."""
    if "leaves_the_bench_safe" not in request.node.name:
        monkeypatch.setattr(Instruments, "_guard", lambda *_: None)


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return opened(run(plan("iris", TINY), tmp_path_factory.mktemp("clean"))).contents["hidden/power"]


def on(bench, settings=()):
    return plan("iris", TINY | {"bench": dict(bench.bench)} | dict(settings))


@pytest.mark.parametrize(
    "options",
    [
        {"settle_ms": 3},
        {"photodiodes": "keysight-power-meter"},
        {"photodiodes": "thorlabs-power-meter"},
        pytest.param({"serial": True}, marks=posix_only),
        pytest.param({"photodiodes": "dataq"}, marks=posix_only),
    ],
    ids=str,
)
def test_an_experiment_runs_through_the_drivers_and_leaves_the_bench_safe(tmp_path, clean, options):
    with emulator(**options) as bench:
        planned = on(bench, {"readout.modes": "digital,optical"} if "settle_ms" in options else {})
        summary = run(planned, tmp_path)
        assert is_safe(bench)
        assert bench.counts()["early_reads"] == 0
    assert (summary["simulated"], summary["settles"]) == (True, planned.cost.settles)
    assert np.abs(opened(summary).contents["hidden/power"] - clean).max() < 2e-3
    assert replay(opened(summary))["reproduced"] is True


def test_an_experiment_runs_through_the_vendors_c_library(tmp_path, clean):
    with emulator() as bench:
        summary = run(plan("iris", TINY | {"bench": wsapi_standin.usb_bench(bench, tmp_path)}), tmp_path)
        assert is_safe(bench)
    assert same_within_noise(opened(summary).contents["hidden/power"], clean)


def test_with_five_percent_of_exchanges_failing_the_hidden_layer_is_a_clean_runs(tmp_path):
    longer = {"task.rows": 36}
    clean = opened(run(plan("iris", TINY | longer), tmp_path)).contents["hidden/power"]
    with emulator(faults=Faults(0.05), timeout_s=0.1) as bench:
        summary = run(on(bench, longer), tmp_path)
    assert summary["events"]["retry"] > 15
    assert same_within_noise(opened(summary).contents["hidden/power"], clean)


@pytest.mark.parametrize(
    ("kind", "after", "reads"),
    [
        ("laser-off", 2 * ROW + 2, 1),
        ("laser-off", 12 * ROW + 2, 14),
        ("fibre-pulled", 13 * ROW + 1, 3),
        ("rf-tripped", 3 * ROW, 2),
    ],
)
def test_darkness_is_never_recorded_and_rows_in_doubt_are_measured_again(tmp_path, clean, kind, after, reads):
    with emulator() as bench:
        moment = Moment(
            "hidden", after, begin=lambda: bench.faults.light.append(LightFault(kind, reads=reads))
        )
        summary = run(on(bench), tmp_path, moment)
    session = opened(summary)
    assert summary["events"]["light"] == 1
    assert session.log.steps["status"][moment.first_step] == Status.DOUBTED
    assert same_within_noise(session.contents["hidden/power"], clean)
    assert replay(session)["reproduced"] is True


def test_a_tripped_generator_is_left_off_and_the_run_can_be_resumed(tmp_path, clean):
    with emulator() as bench:
        moment = Moment("hidden", 18 * ROW, begin=lambda: bench.faults.light.append(LightFault("rf-tripped")))
        with pytest.raises(UnfinishedError, match="RF off") as stop:
            run(on(bench, {"faults.light_wait_s": 0}), tmp_path, moment)
        assert bench.rf_commands.count("OUTP:STAT 1") == 1
        assert (
            np.isfinite(opened(stop.value.summary.as_json()).contents["hidden/power"]).all(axis=1).sum() == 16
        )
        summary = carry_on(stop.value.summary.session)
    assert same_within_noise(opened(summary).contents["hidden/power"], clean)


def test_when_retries_run_out_the_rest_is_made_safe_and_the_doubt_is_said_loudly(tmp_path, clean):
    with emulator() as bench:
        broken = Faults(1.0, ["http-error"], roles=["input_filter"])
        observer = Saboteur(50, lambda: setattr(bench, "faults", broken))
        with pytest.raises(UnfinishedError, match="Gave up after 3 tries") as stop:
            run(on(bench, {"faults.retries": 2}), tmp_path, observer)
        assert not bench.twins.light.rf_on
        assert not bench.twins.readout_filter.profile.port.any()
        assert "MAY NOT BE SAFE" in observer.warnings[-1]
        assert "input filter may still pass light" in observer.warnings[-1]
        bench.faults = Faults()
        summary = carry_on(stop.value.summary.session)
    assert same_within_noise(opened(summary).contents["hidden/power"], clean)


def test_resume_brings_a_drifted_bench_back_and_refuses_only_another(tmp_path, clean):
    with emulator() as bench, pytest.raises(UnfinishedError) as stop:
        run(on(bench), tmp_path, Interrupter(50))
    path = stop.value.summary.session
    with (
        emulator(photodiodes="keysight-power-meter") as other,
        pytest.raises(LabelmError, match="not the session's bench"),
    ):
        carry_on(path, {"bench": other.bench})
    with (
        emulator({"model.m1": 5.0}) as other,
        pytest.raises(LabelmError, match="not the comb that was trained on"),
    ):
        carry_on(path, {"bench": other.bench})
    assert opened(stop.value.summary.as_json()).state == "interrupted"
    with emulator({"model.m1": 7.87 * 1.0233, "model.m2": 2.18 * 1.0233}) as warmer:
        summary = carry_on(path, {"bench": warmer.bench})
    assert summary["trim_db"] == pytest.approx(-0.2, abs=0.021)
    assert np.abs(opened(summary).contents["hidden/power"] - clean).max() < 2e-3


def test_a_model_far_from_the_bench_costs_few_settles_and_no_row(tmp_path):
    with emulator({"model.theta_rad": 2.6, "model.m1": 6.9}) as bench:
        planned = on(bench, {"model": {}})
        summary = run(planned, tmp_path)
    assert summary["events"] == {"model": 1}
    assert summary["settles"] <= planned.cost.settles + 16 * 5


def test_a_queue_keeps_the_rf_on_between_its_runs(tmp_path):
    with emulator() as bench:
        summaries = []
        run_queue(
            [on(bench, {"task.rows": 10}), on(bench, {"task.rows": 11})],
            tmp_path,
            Observer(),
            summaries.append,
        )
        assert bench.rf_commands.count("OUTP:STAT 1") == 1
        assert is_safe(bench)
    assert [summary.rows for summary in summaries] == [10, 11]


def test_a_queue_that_stops_names_the_runs_that_it_did_not_start(tmp_path):
    def interrupt():
        raise KeyboardInterrupt

    observer = Saboteur(30, interrupt)
    with pytest.raises(UnfinishedError), stepping(observer):
        run_queue([plan("iris", TINY | {"name": name}) for name in "abc"], tmp_path, observer, print)
    assert observer.warnings == ["Not started: b, c."]


def test_on_a_bench_a_reading_is_on_the_disk_before_the_count_that_admits_it(tmp_path, monkeypatch):
    """At each sync, the file is read as a power cut would leave it."""
    seen = []

    def sync(descriptor):
        for path in tmp_path.glob("*.h5"):
            with h5py.File(io.BytesIO(path.read_bytes())) as file:
                written = np.isfinite(file["log/steps"]["reading"]).all(axis=1).sum()
                seen.append((int(written), int(file["log/count"][0])))

    monkeypatch.setattr(os, "fsync", sync)
    with emulator() as bench, pytest.raises(UnfinishedError):
        run(on(bench), tmp_path, Interrupter(4))
    assert list(dict.fromkeys(seen)) == [(0, 0), *((n, count) for n in range(1, 5) for count in (n - 1, n))]


def test_after_a_fault_both_filters_are_sent_again(tmp_path, clean):
    """A unit that has restarted has lost its profile, and so may the other, on the same power strip."""
    with emulator() as bench:

        def restart():
            bench.twins.input_filter.block()
            bench.faults = Faults(once=[Once("dropped-link", role="readout_filter")])

        summary = run(on(bench), tmp_path, Saboteur(50, restart))
    assert summary["events"] == {"retry": 1}
    assert same_within_noise(opened(summary).contents["hidden/power"], clean)


def test_another_unit_at_the_same_address_is_refused_on_reconnecting(tmp_path, monkeypatch):
    with emulator() as bench:

        def exchange():
            connect = KeysightDaq.connect
            monkeypatch.setattr(KeysightDaq, "connect", lambda daq: replace(connect(daq), serial="other"))
            bench.faults = Faults(once=[Once("dropped-link", role="photodiodes")])

        with pytest.raises(UnfinishedError, match=r"photodiodes now answers as .*other"):
            run(on(bench, {"photodiodes.timeout_s": 0.5}), tmp_path, Saboteur(50, exchange))
        assert is_safe(bench)


def test_a_dry_run_opens_no_connection(tmp_path):
    with emulator() as bench:
        assert run(on(bench, {"emulated": False}), tmp_path, dry_run=True)["simulated"] is True
        assert bench.counts()["exchanges"] == 0
