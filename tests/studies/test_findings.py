"""What the paper found in its simulations, held on labelm's model."""

from pathlib import Path

import numpy as np
import pytest
from common import run_scan
from scipy.special import jn_zeros

from labelm.config import Config, override
from labelm.studies.paper import plan_study
from labelm.studies.scan_file import read_scan
from labelm.studies.scan_plan import plan_scan

# u(n), which holds most of the symbol, is feature 8: on line 2 in this order, and on line 1 in the other.
ORDERS = [list(range(1, 11)), [*range(2, 11), 1]]
DARK_LINE_2, DARK_LINE_1 = float(jn_zeros(2, 1)[0]), float(jn_zeros(1, 2)[1])


@pytest.fixture
def scan(request):
    def scan(dataset, axes, **settings):
        task = {"dataset": dataset}
        if dataset == "banknote":
            task["file"] = request.getfixturevalue("banknote")
        if dataset == "nlc":
            task["rows"] = 1500
        config = Config.model_validate(
            {"task": task, "training": {"repartitions": 4 if dataset == "nlc" else 20}}
        )
        return run_scan(plan_scan(override(config, settings), axes))

    return scan


def errors(scan):
    return 1 - scan.mean if scan.higher_is_better else scan.mean


def test_at_d_1_the_score_dips_where_the_order_puts_a_feature_on_a_dark_line(scan):
    axes = {"encoding.repeat": [1, 2], "encoding.order": ORDERS, "model.m1": [DARK_LINE_2, DARK_LINE_1]}
    single, double = scan("nlc", axes, model={"epsilon": 0}).mean
    assert (np.diagonal(single) > 0.4).all()
    assert single[0, 1] < 0.1 and single[1, 0] < 0.1
    assert (double < 0.02).all()


def test_at_d_2_the_dips_go(scan):
    axes = {"encoding.repeat": [1, 2], "model.m1": np.linspace(3, 12, 37).tolist()}
    single, double = scan("iris", axes, encoding={"order": [2, 3, 4, 1]}).mean
    assert np.median(single) - single.min() > 0.04
    assert np.median(double) - double.min() < 0.02


@pytest.mark.parametrize("dataset", ["wine", "nlc"])
def test_at_d_2_many_features_need_a_wide_comb(scan, dataset):
    narrow, wide = errors(scan(dataset, {"model.m1": [0.5, 7.87]}, encoding={"repeat": 2}))
    assert narrow > 0.1 and wide < 0.025


@pytest.mark.parametrize("dataset", ["iris", "wine", "banknote", "nlc"])
def test_with_no_mixing_the_machine_is_its_rule_without_optics(scan, dataset):
    rule = {"iris": "lda", "banknote": "logistic"}.get(dataset, "ridge")  # the best linear one
    found = scan(dataset, {"model.m2": [0], "training.rule": [rule]}, encoding={"repeat": 2})
    assert found.mean == pytest.approx(found.baselines["linear"], abs=0.001 if dataset == "nlc" else 0.01)
    assert found.mean == pytest.approx(found.baselines["same_rule"], abs=0.001 if dataset == "nlc" else 0.01)


@pytest.mark.parametrize("dataset", ["iris", "banknote"])
def test_modest_mixing_is_enough(scan, dataset):
    none, modest, strong = errors(scan(dataset, {"model.m2": [0, 1.5, 4]}, encoding={"repeat": 2}))
    assert modest < none / 3
    assert modest == pytest.approx(strong, abs=0.01)


@pytest.mark.parametrize("dataset", ["iris", "wine", "banknote", "nlc"])
def test_the_input_filters_crosstalk_changes_little(scan, dataset):
    axes = {"model.input_filter.width_ghz": [0, 12]}
    sharp, blurred = scan(dataset, axes, encoding={"repeat": 2}).mean
    assert blurred == pytest.approx(sharp, abs=0.002 if dataset == "nlc" else 0.005)


def test_the_study_goes_on_without_banknote_and_says_so(command):
    printed = command(
        "study", "--task=banknote", "--task=iris", "--points=4", "--repartitions=2", "--format=svg"
    )
    assert "Banknote is left out" in printed and "--banknote" in printed
    (folder,) = Path("runs").iterdir()
    drawn = {path.stem: path.read_text(encoding="utf-8") for path in folder.glob("*.svg")}
    assert drawn.keys() == {"comb", "maps", "order", "m2", "crosstalk"}
    assert all("SIMULATED" in figure for figure in drawn.values())
    maps = read_scan(folder / "maps-iris.h5")
    assert maps.complete and maps.axes["encoding.repeat"] == [1, 2, 3]


def test_the_study_refuses_a_banknote_file_that_is_not_there(command):
    assert "missing.txt" in command(
        "study", "--task=banknote", "--task=iris", "--banknote=missing.txt", status=2
    )


def test_the_papers_study_of_the_channel_also_scans_its_noise():
    assert plan_study("nlc", points=1, repartitions=1)["snr"].axes["task.snr_db"] == [
        8,
        12,
        16,
        20,
        24,
        28,
        32,
    ]
