from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from sklearn.datasets import load_iris

from lab import DIGITAL, SMALL, Moment, carry_on, opened, plan, replay, run, write_table
from labelm.acquisition.watch import Watch
from labelm.errors import InputError, LabelmError
from labelm.lifecycle import UnfinishedError, describe, plan_new_rows
from labelm.session import Session

IRIS = load_iris()
CTRL_C = mock.Mock(side_effect=KeyboardInterrupt)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    return Path(run(plan("iris", DIGITAL | {"training.repartitions": 1}), folder)["session"])


@pytest.fixture
def table(tmp_path):
    features = np.vstack([IRIS.data[[0, 60, 120]], [5.0, 3.4, 0.2, 0.2]])
    return Path(write_table(tmp_path / "new.csv", features, ["?"] * 4, IRIS.feature_names))


def test_new_rows_are_classified_in_both_readouts_with_the_stored_scaling(trained, table, tmp_path):
    planned = plan_new_rows(trained, table, {"readout.modes": "digital,optical"}, dry_run=False)
    summary = run(planned, tmp_path)
    session = opened(summary)
    for mode in ("digital", "optical"):
        assert session.contents[f"results/{mode}/predicted"].tolist() == [0, 1, 2, 0]
    assert session.contents["results/outside_range"].tolist() == [False, False, False, True]
    assert "petal length (cm) is outside the range trained on" in " ".join(summary["notes"])
    assert summary["settles"] == planned.cost.settles
    assert replay(session)["reproduced"] is True


def test_the_constants_are_fitted_on_the_day(trained, table, tmp_path):
    another_day = {"readout.modes": "optical", "model.gains": [9, 30], "model.dark": [0.1, -0.2]}
    session = opened(run(plan_new_rows(trained, table, another_day, dry_run=False), tmp_path))
    assert session.contents["results/optical/predicted"].tolist() == [0, 1, 2, 0]
    assert (session.log.steps["phase"] == b"anchor 0").sum() == 30


@pytest.mark.parametrize(
    "change", [{"model.m1": 5.0}, {"twin.phase_ripple_rad": 2.0}], ids=["at once", "once it is corrected"]
)
def test_another_comb_is_refused_and_leaves_no_session_unless_accepted(change, trained, table, tmp_path):
    planned = plan_new_rows(trained, table, change, dry_run=False)
    with pytest.raises(LabelmError, match="not the comb that was trained on"):
        run(planned, tmp_path / "out")
    assert not list((tmp_path / "out").iterdir())
    assert "not the comb that was trained on" in " ".join(run(planned, tmp_path, accept_drift=True)["notes"])


def test_labelms_own_correction_of_a_comb_at_the_models_edge_is_no_sudden_change(trained, table, tmp_path):
    session = opened(
        run(plan_new_rows(trained, table, {"twin.phase_ripple_rad": 1.0}, dry_run=False), tmp_path)
    )
    assert session.contents["results/digital/predicted"].tolist()[:3] == [0, 1, 2]


def test_a_complete_session_is_resumed_only_with_the_settings_that_its_results_are_for(trained):
    assert carry_on(trained, {"faults.retries": 2})["results"]["digital"]["mean"] > 0.9
    for change in ({"training.ridge": 1.0}, {"training.rule": "lda"}):
        with pytest.raises(InputError, match=next(iter(change))):
            carry_on(trained, change)


def test_the_encoding_cannot_change(trained, table):
    with pytest.raises(InputError, match=r"encoding\.repeat cannot change"):
        plan_new_rows(trained, table, {"encoding.repeat": 1}, dry_run=False)


def test_weights_from_a_dry_run_are_not_put_on_the_real_bench(table, tmp_path):
    real = {role: {"driver": "mylab:Absent"} for role in ("input_filter", "readout_filter", "photodiodes")}
    real["rf"] = {"driver": "manual", "power_dbm": -5, "max_power_dbm": 0}
    dry = Path(run(plan("iris", SMALL | {"bench": real}), tmp_path, dry_run=True)["session"])
    with pytest.raises(InputError, match="trained on simulated light"):
        plan_new_rows(dry, table, dry_run=False)
    assert run(plan_new_rows(dry, table, dry_run=True), tmp_path, dry_run=True)["simulated"] is True


def test_a_bench_that_is_never_near_its_weights_stops_the_run_which_can_be_resumed(trained, table, tmp_path):
    planned = plan_new_rows(trained, table, {"readout.modes": "optical"}, dry_run=False)
    with (
        mock.patch.object(Watch, "is_near", lambda watch, drift: drift is None),
        pytest.raises(UnfinishedError, match=r"faults\.drift_db") as stopped,
    ):
        run(planned, tmp_path)
    session = opened(carry_on(stopped.value.session.path))
    assert session.contents["results/optical/predicted"].tolist() == [0, 1, 2, 0]


def test_a_note_lists_only_ten_rows_that_are_out_of_range(trained, tmp_path):
    table = write_table(tmp_path / "new.csv", IRIS.data[:12] * [2, 1, 1, 1], ["?"] * 12, IRIS.feature_names)
    assert "and 2 more" in " ".join(describe(plan_new_rows(trained, Path(table), dry_run=False))["notes"])


@pytest.mark.parametrize(("phase", "step"), [("check", 3), ("hidden", 100)])
def test_a_run_that_stopped_before_its_probes_were_read_has_no_score_and_no_weights(
    table, tmp_path, phase, step
):
    with pytest.raises(UnfinishedError) as stopped:
        run(
            plan("iris", DIGITAL | {"training.acquire": "probe"}), tmp_path, Moment(phase, step, begin=CTRL_C)
        )
    path = stopped.value.session.path
    summary = replay(Session.read(path))
    assert summary["results"] == {} and "not finished" in " ".join(summary["notes"])
    with pytest.raises(InputError, match="no trained weights"):
        plan_new_rows(path, table, dry_run=False)


def test_a_run_that_stopped_among_its_first_test_rows_says_why_it_has_no_score(tmp_path):
    settings = DIGITAL | {"training.acquire": "probe", "task.features": [3, 4]}
    with pytest.raises(UnfinishedError) as stopped:
        run(plan("iris", settings), tmp_path, Moment("hidden", 22 * 16 + 8, begin=CTRL_C))
    summary = replay(Session.read(stopped.value.session.path))
    assert summary["results"] == {} and "too few test rows" in " ".join(summary["notes"])
