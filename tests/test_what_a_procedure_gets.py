"""What the bench hands to a procedure cannot spoil a record, and a plan does not surprise its author."""

import itertools

import numpy as np
import pytest

import labelm
from lab import plan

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


def test_a_loop_that_never_ends_is_refused_with_its_line():
    calls = []

    def for_ever(bench):
        while True:
            calls.append(bench.read())

    def counting(bench):
        for _ in itertools.count():
            calls.append(bench.read())

    for procedure in (for_ever, counting):
        with pytest.raises(labelm.InputError, match=r"gets.py, line \d+: this loop never ends"):
            labelm.plan({}, procedure=procedure)
    assert len(calls) < 1000


def test_a_long_loop_with_a_way_out_is_planned():
    def until_the_levels_run_out(bench):
        levels_db = iter(range(510))
        try:
            while True:
                bench.read(next(levels_db) / 100)
        except StopIteration:
            pass

    assert labelm.plan({}, procedure=until_the_levels_run_out)["phases"]["read"] == 510


def test_many_repartitions_of_trained_masks_are_counted_before_any_is_made():
    settings = {"encoding.method": "trained", "encoding.masks": 64, "training.repartitions": 100}
    with pytest.raises(labelm.InputError, match="over the limit of 2,000,000"):
        plan("digits", settings | {"readout.modes": "digital"})


def test_a_decision_is_made_once_unless_it_rests_on_the_rehearsal(tmp_path):
    calls = []

    def choice(name, value):
        calls.append(name)
        return value

    def procedure(bench):
        first = bench.decide("first", lambda: choice("first", len(calls)))
        power = bench.read()[0]
        later = bench.decide("later", lambda: choice("later", power))
        return {"first": first, "is_the_runs_own": bool(later == power)}

    def asking(bench):
        return bench.decide("planning", lambda: bench.planning)

    returned = labelm.run({}, procedure=procedure, out=tmp_path).summary["returned"]
    assert calls == ["first", "later", "later"]
    assert returned == {"first": 0, "is_the_runs_own": True}
    assert labelm.run({}, procedure=asking, out=tmp_path).summary["returned"] is False
