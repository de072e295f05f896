"""What the bench hands to a procedure cannot spoil a record, and a plan does not surprise its author."""

import re

import numpy as np
import pytest
from faults import STILL, Episode
from other_bench import NO_FAULT, using

import labelm
from lab import ROOT, plan
from labelm.lifecycle.by_hand import OpenBench

pytestmark = pytest.mark.usefixtures("quick")

IRIS = {"task": {"dataset": "iris", "rows": 30}}


@pytest.mark.parametrize(
    "handed_out",
    [
        lambda bench: bench.task.features,
        lambda bench: bench.task.target,
        lambda bench: bench.lines,
        lambda bench: bench.decide("choice", lambda: np.arange(3)),
        lambda bench: bench.setting().input_filter.attenuation_db,
        lambda bench: bench.setting().readout_filter.port,
    ],
)
def test_nothing_that_the_bench_keeps_can_be_written_to(handed_out):
    def spoil(bench):
        values = handed_out(bench)
        values *= 10

    with pytest.raises(labelm.InputError, match=r"line \d+: .*read-only"):
        labelm.plan(IRIS, procedure=spoil)
    assert labelm.Bench.lines.tolist() == list(range(-15, 16))


def test_an_array_is_stored_as_it_was_when_it_was_stored(tmp_path):
    def procedure(bench):
        values = np.ones(3)
        bench.store("values", values)
        values *= 10

    assert labelm.run({}, procedure=procedure, out=tmp_path).arrays["values"].tolist() == [1, 1, 1]


def test_steps_keep_their_own_names_in_a_plan():
    def procedure(bench):
        bench.spectrum(name="m1")
        bench.read(name="m2")
        bench.read(name="layer 2")

    phases = labelm.plan({}, procedure=procedure)["phases"]
    assert (phases["m1"], phases["m2"], phases["layer 2"]) == (16, 1, 1)


def test_a_loop_that_never_ends_meets_the_step_limit(monkeypatch):
    monkeypatch.setattr("labelm.limits.RUN_STEPS", 200)

    def for_ever(bench):
        while True:
            bench.read()

    with pytest.raises(labelm.InputError, match="limit of 200 steps"):
        labelm.plan({}, procedure=for_ever)


def test_many_repartitions_of_trained_masks_are_counted_before_any_is_made():
    settings = {"encoding.method": "trained", "encoding.masks": 64, "training.repartitions": 100}
    with pytest.raises(labelm.InputError, match="over the limit of 2,000,000"):
        plan("digits", settings | {"readout.modes": "digital"})


def test_a_run_makes_its_own_decisions_once_and_takes_none_from_its_plan(tmp_path):
    calls = []

    def procedure(bench):
        size = 1 if bench.planning else 3
        calls.append(bench.decide("draw", lambda: np.random.default_rng().random(size)))
        power = bench.read()[0]
        return bool(bench.decide("later", lambda: power) == power)

    results = labelm.run({}, procedure=procedure, out=tmp_path)
    labelm.replay(results.path, procedure=procedure)
    assert results.summary["returned"] is True
    assert [len(each) for each in calls] == [1, 3, 3]
    assert (calls[1] == calls[2]).all()


def test_every_public_member_of_the_bench_is_in_the_manual():
    manual = (ROOT / "docs" / "python.md").read_text("utf-8")
    members = [name for name in dir(OpenBench) if not name.startswith("_")]
    assert [name for name in members if not re.search(rf"`{name}[`(]", manual)] == []


def a_row_at_a_time(bench):
    return [bench.spectrum({0: row / 10}).tolist() for row in range(40)]


def test_a_row_at_a_time_has_the_usual_share_of_references(tmp_path):
    planned = labelm.plan({}, procedure=a_row_at_a_time)
    results = labelm.run({}, procedure=a_row_at_a_time, out=tmp_path)
    assert results.summary["settles"] == planned["settles"]
    assert results.tables["steps"]["phase"].eq("reference").mean() < 0.05
    assert labelm.replay(results.path, procedure=a_row_at_a_time).summary["reproduced"] is True


def test_a_row_at_a_time_is_not_spoilt_by_a_jump_between_references(tmp_path):
    def spectra(fault):
        with using(STILL, fault=fault):
            return np.array(labelm.run({}, procedure=a_row_at_a_time, out=tmp_path).summary["returned"])

    clean = spectra(NO_FAULT)
    for first in (200, 500):
        jumped = spectra(Episode("the RF level, 0.3 dB", 1, first, 100))
        assert (np.linalg.norm(jumped - clean, axis=1) / np.linalg.norm(clean, axis=1)).max() < 0.02


def test_an_array_whose_name_ends_in_score_is_compared_whole(tmp_path):
    def storing(values):
        return lambda bench: bench.store("my score", values)

    results = labelm.run({}, procedure=storing([1, 2, 3]), out=tmp_path)
    assert labelm.replay(results.path, procedure=storing([3, 2, 1])).summary["reproduced"] is False
