import subprocess
import sys

import numpy as np
import pytest
from sklearn.datasets import load_iris

import lab
import labelm
from labelm.studies.estimator import CombTransformer

pytestmark = pytest.mark.usefixtures("quick", "undrawn")

IRIS = lab.ROOT / "configs" / "iris.yaml"
QUICK = {"training.repartitions": np.int64(2), "readout.nodes": 2, "readout.modes": "digital"}


def test_importing_labelm_loads_no_library():
    code = "import sys, labelm; print(*(name for name in ('numpy', 'pydantic') if name in sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout.split() == []


def test_the_public_names_are_there_and_no_others():
    assert labelm.CombTransformer is CombTransformer
    assert set(labelm.__all__) <= set(dir(labelm))
    assert not hasattr(labelm, "walk")


@pytest.mark.with_report
def test_a_run_gives_its_rows_and_leaves_a_session_and_a_report(tmp_path, capsys):
    results, iris = labelm.run(str(IRIS), QUICK, out=str(tmp_path)), load_iris()
    assert (results.simulated, results.state) == (True, "complete")
    assert results.config["training"]["repartitions"] == 2
    assert results.features.columns.tolist() == iris.feature_names
    assert (results.features.to_numpy() == iris.data).all()
    assert results.target.tolist() == iris.target_names[iris.target].tolist()
    assert results.hidden.shape == (150, len(results.lines)) == (150, 2)
    assert results.tables["scores"].score.mean() == pytest.approx(
        results.summary["results"]["digital"]["mean"]
    )
    assert sorted(tmp_path.iterdir()) == [results.path, results.path.with_suffix(".html")]
    assert capsys.readouterr() == ("", "")


def test_ctrl_c_stays_a_keyboard_interrupt_and_the_partial_session_loads(tmp_path):
    with pytest.raises(KeyboardInterrupt, match="labelm resume"), lab.stepping(lab.Interrupter(60)):
        labelm.run(IRIS, QUICK, out=tmp_path)
    results = labelm.load(next(tmp_path.glob("*.h5")))
    assert (results.state, results.summary["complete"]) == ("interrupted", False)
    assert (
        np.isfinite(results.hidden).all(axis=1).sum() == (results.tables["steps"].phase == "hidden").sum() > 0
    )


def test_bad_input_is_refused_before_anything_is_written(tmp_path):
    with pytest.raises(labelm.InputError, match=r"encoding\.repeat"):
        labelm.run(IRIS, "encoding.repeat=0", out=tmp_path)
    with pytest.raises(labelm.InputError, match="not an HDF5 file"):
        labelm.load(IRIS)
    assert not list(tmp_path.iterdir())
