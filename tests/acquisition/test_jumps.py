"""Jumps and lone bad readings on another lab's bench. benchmarks/faults.py runs the whole population."""

import math

import numpy as np
import pytest
from faults import ALLOWED_LOSS, STILL, Episode, outcome
from other_bench import DESIGN_BENCHES, NO_FAULT, Fault, using

from lab import (
    DIGITAL,
    Interrupter,
    Moment,
    carry_on,
    needs_banknote,
    opened,
    plan,
    replay,
    run,
    same_within_noise,
)
from labelm.acquisition.averaging import without_a_spike
from labelm.acquisition.outliers import OutlierTest
from labelm.acquisition.tracker import Tracker
from labelm.lifecycle import UnfinishedError
from labelm.session import Status

IN_LIGHT = {"training.acquire": "probe", "readout.modes": "optical"}
RF_LEVEL = "the RF level, 0.3 dB"
DIP_AMONG_THE_TEST_ROWS = Episode(RF_LEVEL, -1, 770, 180)


@pytest.fixture(scope="module")
def banknote():
    return plan("banknote", IN_LIGHT)


@pytest.fixture(scope="module")
def least_accuracy(banknote):
    accuracy, _ = outcome(banknote, STILL)
    assert accuracy > 0.98
    return accuracy - ALLOWED_LOSS


@needs_banknote
@pytest.mark.parametrize(
    "episode",
    [
        DIP_AMONG_THE_TEST_ROWS,
        Episode(RF_LEVEL, 1, 900, 30, scale=2.7),  # beyond the trim, so the weights follow, and come back
        Episode("PM2, 0.3 dB", 1, 1020, 180),  # the trim hides it from the nodes, but not from the weights
        Episode("θ, 0.2 rad", 1, 751, 180),  # from the first row in light on
        Episode("θ, 0.2 rad", 1, 800, 180),  # between two references
        Episode("PM2, 0.3 dB", 1, 751, 27),  # it ends within the reference after those
        Episode("the laser, 2 GHz", 1, 300, math.inf),  # among the probes
        Episode("PM1, 0.3 dB", -1, 680, 60),  # while the filter's response is read
    ],
    ids=str,
)
def test_a_jump_costs_under_two_points(banknote, least_accuracy, episode):
    accuracy, _ = outcome(banknote, STILL, episode)
    assert accuracy >= least_accuracy


@needs_banknote
def test_no_test_row_counts_far_from_its_weights_even_if_no_jump_is_ever_seen(
    banknote, least_accuracy, monkeypatch
):
    monkeypatch.setattr(Tracker, "is_surprised_by", lambda *_: False)
    monkeypatch.setattr("labelm.acquisition.state._jump_text", lambda *_: None)
    accuracy, _ = outcome(banknote, STILL, DIP_AMONG_THE_TEST_ROWS)
    assert accuracy >= least_accuracy


@needs_banknote
def test_rows_in_light_that_no_reference_followed_are_read_again_on_resuming(
    banknote, least_accuracy, tmp_path
):
    with using(STILL), pytest.raises(UnfinishedError) as stop:
        run(banknote, tmp_path, Interrupter(850))
    with using(STILL):
        summary = carry_on(stop.value.session.path)
    assert summary["results"]["optical"]["mean"] >= least_accuracy
    assert (opened(summary).log.steps["status"][790:850] == Status.DOUBTED).all()


@needs_banknote
def test_weights_in_light_follow_a_bench_that_cannot_be_brought_back(tmp_path):
    with using(STILL, fault=Episode(RF_LEVEL, -1, 900, math.inf)):
        summary = run(plan("banknote", IN_LIGHT | {"rf.trim_db": 0}), tmp_path)
    assert summary["retrainings"] == 1
    assert summary["results"]["optical"]["mean"] > 0.97


@needs_banknote
def test_digital_weights_follow_a_bench_that_cannot_be_brought_back(tmp_path):
    planned = plan("banknote", {"training.acquire": "probe", "task.rows": 300, "rf.trim_db": 0} | DIGITAL)
    with using(STILL, fault=Episode(RF_LEVEL, -1, 1400, math.inf)):
        summary = run(planned, tmp_path)
    assert summary["results"]["digital"]["mean"] > 0.95
    assert replay(opened(summary))["reproduced"] is True


@needs_banknote
@pytest.mark.parametrize("name", ["spikes", "late uploads"])
def test_lone_bad_readings_cost_few_settles_and_no_score(banknote, name):
    truth = DESIGN_BENCHES[name]
    accuracy, settles = outcome(banknote, truth)
    assert accuracy >= 0.97
    assert settles <= 1.2 * banknote.cost.settles


@pytest.fixture(scope="module")
def few_rows():
    return plan("iris", DIGITAL | {"task.rows": 10, "training.repartitions": 1})


@pytest.fixture(scope="module")
def undisturbed(few_rows, tmp_path_factory):
    with using(STILL):
        return run(few_rows, tmp_path_factory.mktemp("undisturbed"))


# Settles of the opening's two references and its checks, of a row, and of the reference after it.
@pytest.mark.parametrize("settle", [3, 4, 7, 12, 28, 32, 50, 98, 102])
def test_one_dark_settle_at_any_moment_leaves_every_row_as_it_was(tmp_path, few_rows, undisturbed, settle):
    with using(STILL, fault=lambda bench: Fault(light=0.0) if bench.settles == settle else NO_FAULT):
        summary = run(few_rows, tmp_path)
    hidden = [opened(each).contents["hidden/power"] for each in (summary, undisturbed)]
    assert same_within_noise(*hidden)
    assert summary["settles"] < 1.5 * undisturbed["settles"]


@pytest.mark.parametrize("fault", [NO_FAULT, Fault(light=0.8), Fault(pm1_db=-1.0)], ids=["no", "dim", "RF"])
def test_a_resume_repeats_the_last_rows_only_if_the_light_had_changed(
    tmp_path, monkeypatch, few_rows, undisturbed, fault
):
    """The change slips past the test of each reading, and is put right before the resume."""
    monkeypatch.setattr(OutlierTest, "suspects", lambda _, name, shares, **__: np.zeros(len(shares), bool))
    first = np.flatnonzero(opened(undisturbed).log.steps["phase"] == b"hidden")[0]
    with (
        using(STILL, fault=lambda bench: fault if bench.settles > first + 16 else NO_FAULT),
        pytest.raises(UnfinishedError) as stop,
    ):
        run(few_rows, tmp_path, Interrupter(first + 3 * 16 + 2))
    with using(STILL):
        summary = carry_on(stop.value.session.path)
    is_doubted = opened(summary).log.steps["status"][first : first + 3 * 16] == Status.DOUBTED
    assert set(is_doubted) == {fault is not NO_FAULT}
    assert summary["events"].get("light", 0) == (fault is not NO_FAULT)
    assert same_within_noise(*(opened(each).contents["hidden/power"] for each in (summary, undisturbed)))


def test_light_that_keeps_changing_stops_the_run_and_leaves_no_row(tmp_path, few_rows, undisturbed):
    rows = Moment("hidden", 1)

    def flickering(bench):
        return Fault(light=0.8 + 0.2 * math.sin(rows.log.done["hidden"])) if rows.is_on else NO_FAULT

    with using(STILL, fault=flickering), pytest.raises(UnfinishedError, match="keeps changing") as stop:
        run(few_rows, tmp_path, rows)
    assert np.isnan(opened(stop.value.summary.as_json()).contents["hidden/power"]).all()
    with using(STILL):
        summary = carry_on(stop.value.session.path)
    assert same_within_noise(*(opened(each).contents["hidden/power"] for each in (summary, undisturbed)))


def test_a_spike_is_left_out_of_an_average_and_noise_is_not():
    rng = np.random.default_rng(0)
    steps = 0.5 + 1e-3 * rng.standard_normal((500, 8, 2))
    assert all(len(without_a_spike(list(readings))) == 8 for readings in steps)
    steps[:, 3, 1] += 0.05
    assert all(np.max(without_a_spike(list(readings))) < 0.51 for readings in steps)
