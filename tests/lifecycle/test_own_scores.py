"""A procedure that is built from `labelm.parts` is treated as labelm's own experiment is."""

import html
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import labelm
from lab import ROOT, without_reports
from labelm.catalog import Index, select
from labelm.serve.board import Look
from labelm.serve.views import table_view

pytestmark = pytest.mark.usefixtures("quick", "undrawn")

ODD_NAME = r"Two $\layers$ <b>"
MINE = f"""
import numpy as np
from labelm import parts

def machine(bench):
    first = parts.repartitions(bench)[0]
    fields = np.ones((len(bench.task.target), 2, len(bench.lines)))
    middle = len(bench.lines) // 2
    fields[:, 0, middle - 2 : middle + 2] = parts.scaled_features(bench)
    fields[:, 1, middle : middle + 4] = parts.scaled_features(bench)
    layer = parts.hidden_layer(bench, fields)
    weights = parts.train(bench, layer, first)
    parts.score(bench, [weights.outputs(layer.power)], {ODD_NAME!r})
    parts.score(bench, parts.read_in_light(bench, [layer], [weights]), "state")
    return {{"layers": 1}}
"""


def write(name, procedure):
    shutil.copy(ROOT / "configs" / "iris.yaml", name)
    settings = {"task.rows": 30, "training.repartitions": 2, "readout.optical_repartitions": 1}
    settings |= {"procedure": procedure} if procedure else {}
    return [name, *(word for key, value in settings.items() for word in ("--set", f"{key}={value}"))]


@pytest.mark.with_report
def test_scores_of_any_name_stand_beside_the_baselines_everywhere(cli):
    Path("mine.py").write_text(MINE)
    ran = cli("run", *write("iris.yaml", "mine.py:machine"))
    assert ran.status == 0
    assert f"{ODD_NAME} accuracy" in ran.out
    assert ran.out.count("on the same rows: best linear rule") == 2
    assert 'returned: {"layers": 1}' in ran.out

    (path,) = Path("runs").glob("*.h5")
    loaded = labelm.load(path)
    results = loaded.summary["results"]
    scores = loaded.tables["scores"].set_index("mode")
    assert scores["score"].to_dict() == {name: result["mean"] for name, result in results.items()}
    assert scores["linear_score"][ODD_NAME] == results[ODD_NAME]["same_rows"]["linear"]
    assert "mask1_line+15" in loaded.tables["weights"]
    assert set(loaded.tables["weight_filters"]["mask"]) == {0, 1}
    assert (loaded.tables["spectra"]["name"] == "layer").sum() == 2 * 30

    report = path.with_suffix(".html").read_text(encoding="utf-8")
    for text in (
        html.escape(ODD_NAME),
        "The weights",
        "Confusion matrix",
        "layer: 30 measured",
        "def machine",
    ):
        assert text in report

    assert f"{ODD_NAME} accuracy" in cli("list").out
    entries = Index(Path("runs")).entries()
    assert select(entries, ["two_layers_b_>0.4", "score.state>0.4", "state=complete"]) == entries
    assert select(entries, ["score.state<0.4"]) == []
    (row,) = table_view(Look(entries), "", None, 10)["rows"]
    assert [each["name"] for each in row["own_scores"]] == [ODD_NAME, "state"]

    assert labelm.replay(path).summary["reproduced"]
    assert "seed cannot change" in cli("replay", path, "--set", "seed=1").err


@pytest.mark.with_report
def test_a_copy_of_the_experiment_does_all_that_the_built_in_one_does(cli):
    shutil.copy(ROOT / "labelm" / "procedures" / "experiment.py", "copied.py")
    Path("new.csv").write_text("5.1,3.5,1.4,0.2\n6.9,3.2,5.7,2.3\n")

    def ask(*words):
        outcome = cli(*words, "--json")
        assert outcome.status == 0, outcome.err
        return json.loads(outcome.out)

    arguments = write("iris.yaml", "copied.py:experiment")
    assert ask("plan", *arguments)["phases"] == labelm.plan("iris.yaml", arguments[2:-2:2])["phases"]
    copied = ask("run", *arguments)
    with without_reports():
        built_in = labelm.run("iris.yaml", arguments[2:-2:2], out="built-in")
    assert copied["results"] == built_in.summary["results"]
    report = Path(copied["report"]).read_text(encoding="utf-8")
    for text in ("Comb and encoding", "Hidden layer", "Optical against digital", "def experiment"):
        assert text in report

    assert ask("replay", copied["session"])["reproduced"]
    anew = ask("replay", copied["session"], "--set", "training.ridge=10")["results"]
    assert anew == labelm.replay(built_in.path, "training.ridge=10").summary["results"] != copied["results"]

    Path("copied.py").unlink()
    with without_reports():
        predicted = labelm.load(ask("predict", copied["session"], "new.csv")["session"]).tables["rows"]
    np.testing.assert_array_equal(predicted["optical_prediction"], ["setosa", "virginica"])
