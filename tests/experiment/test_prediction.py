from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import load_iris

from lab import DIGITAL, SMALL, opened, plan, replay, run, write_table
from labelm.errors import InputError, LabelmError
from labelm.lifecycle import plan_new_rows

IRIS = load_iris()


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


def test_another_comb_is_refused_and_leaves_no_session_unless_the_user_accepts_it(trained, table, tmp_path):
    planned = plan_new_rows(trained, table, {"model.m1": 5.0}, dry_run=False)
    with pytest.raises(LabelmError, match="not the comb that was trained on"):
        run(planned, tmp_path / "out")
    assert not list((tmp_path / "out").iterdir())
    assert "not the comb that was trained on" in " ".join(run(planned, tmp_path, accept_drift=True)["notes"])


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
