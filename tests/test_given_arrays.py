import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array

import lab
import labelm
from labelm.config import TaskConfig
from labelm.tables import read_rows
from labelm.tables.given_arrays import task_of_arrays

X = np.random.default_rng(0).uniform(size=(30, 2))
Y = X.sum(axis=1)
FRAME = pd.DataFrame(X, columns=["a", "b"])
LABELS = np.where(X[:, 0] > 0.5, "high", "low")
QUICK = {"training.repartitions": 2, "readout.nodes": 2, "readout.modes": "digital"}


def task_of(x, y, **keys):
    return task_of_arrays((x, y), TaskConfig(dataset="arrays", **keys), 0)[0]


@pytest.mark.parametrize("form", [np.asarray, np.ndarray.tolist, pd.DataFrame, np.ma.masked_invalid])
def test_every_form_gives_the_same_rows(form):
    task = task_of(form(X), form(Y))
    assert (task.features.tolist(), task.target.tolist()) == (X.tolist(), Y.tolist())
    assert (task.kind, task.feature_names, task.target_name) == ("regression", ("column 1", "column 2"), "y")


def test_a_sparse_matrix_gives_the_same_rows():
    assert task_of(csr_array(X), Y).features.tolist() == X.tolist()


def test_gaps_labels_groups_and_rows_are_as_in_a_table():
    frame = FRAME.assign(a=FRAME.a.astype("Float64").mask(FRAME.index == 0), who=list("pqrstu") * 5)
    task = task_of(frame, [*LABELS[:-1], None], group="who")
    assert task.features.tolist() == X[1:-1].tolist()
    assert np.take(task.classes, task.target.astype(int)).tolist() == LABELS[1:-1].tolist()
    assert task.groups.tolist() == (list(range(6)) * 5)[1:-1]
    assert "rows 1, 30" in task.notes[0]
    assert len(task_of(X, Y, rows=12).target) == 12


def test_columns_of_y_are_outputs_or_classes():
    assert task_of(X, X**2).output_names == ("y 1", "y 2")
    assert task_of(X, pd.get_dummies(LABELS)).classes == ("high", "low")


def test_the_target_is_no_feature_unless_its_past_is_in_x():
    assert task_of(FRAME, FRAME.b).feature_names == ("a",)
    assert task_of(FRAME.a, FRAME.b, window=1).feature_names == ("a(t)",)
    assert task_of(FRAME.b, FRAME.b, window=1).feature_names == ("b(t)",)


def test_new_rows_need_no_names_where_the_arrays_had_none(tmp_path):
    task, config = task_of_arrays((X, X**2), TaskConfig(dataset="arrays"), 0)
    np.savetxt(tmp_path / "new.txt", np.hstack([X, X**2]))
    new, _ = read_rows(tmp_path / "new.txt", task, config)
    assert (new.features.tolist(), new.target.tolist()) == (X.tolist(), (X**2).tolist())


@pytest.mark.parametrize(
    ("data", "overrides", "complaint"),
    [
        (X, {}, "not a pair"),
        ((X, None), {}, "y is no table"),
        (([], []), {}, "is empty"),
        ((X.T, Y), {}, "x has 2 rows and y has 30"),
        (([[1, 2], [3]], [1, 2]), {}, "differ in length"),
        ((1j * X, Y), {}, "complex"),
        ((X, [np.inf, *Y[1:]]), {}, "row 1, .* infinite"),
        ((FRAME, pd.Series(Y)[::-1]), {}, "different orders"),
        ((FRAME, FRAME.a**2), {}, "two different columns are named 'a'"),
        ((FRAME, Y), {"task.target": "a"}, "Remove task.target"),
        ((X, Y), {"task.dataset": "iris"}, "Both data and task.dataset"),
        (None, {"task.dataset": "arrays"}, r"data=\(x, y\)"),
    ],
)
def test_bad_data_is_refused_by_its_cause(data, overrides, complaint):
    with pytest.raises(labelm.InputError, match=complaint):
        labelm.plan({}, overrides, data=data)


def test_the_session_stands_without_the_arrays_and_shows_its_scores(tmp_path):
    with pytest.raises(KeyboardInterrupt), lab.stepping(lab.Interrupter(40)):
        labelm.run({"name": "<b>"}, QUICK, data=(FRAME, LABELS), out=tmp_path)
    results = labelm.resume(next(tmp_path.glob("*.h5")))
    assert results.target.tolist() == LABELS.tolist()
    assert labelm.replay(results.path).summary["reproduced"]
    score = f"{100 * results.summary['results']['digital']['mean']:.1f} %"
    html = results._repr_html_()
    for shown in (repr(results), html):
        assert score in shown
        assert "SIMULATED" in shown
    assert "data:image/png;base64,iVBOR" in html
    assert "&lt;b&gt;" in html
    assert "<b>" not in html


def test_predict_applies_a_machine_that_was_trained_on_arrays_to_a_file(cli):
    trained = labelm.run({}, {"training.repartitions": 1, "readout.nodes": 6}, data=(X, Y))
    new = np.random.default_rng(1).uniform(0.1, 0.9, size=(6, 2))
    np.save("new.npy", new)
    (summary,) = cli("predict", trained.path, "new.npy", "--json").json
    predicted = pd.read_csv(summary["predictions"], encoding="utf-8-sig").optical_prediction
    assert predicted.tolist() == pytest.approx(new.sum(axis=1), abs=0.1)


def count_rows(bench):
    return {"<rows>": len(bench.task.target)}


def test_a_procedure_and_an_open_bench_get_the_rows(tmp_path):
    results = labelm.run({}, data=(X, Y), procedure=count_rows, out=tmp_path)
    assert 'returned: {"<rows>": 30}' in repr(results)
    assert "&lt;rows&gt;&quot;: 30" in results._repr_html_()
    with labelm.bench(data=(X, Y), out=tmp_path) as bench:
        assert bench.task.target.tolist() == Y.tolist()
