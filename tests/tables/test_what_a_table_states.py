"""Groups, clocks and targets: taken where the table states them, and asked about where it does not."""

import gzip
import io

import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

from labelm.config import TaskConfig
from labelm.errors import InputError
from labelm.learning import choose_split
from labelm.tables import load_task, read_rows, read_spectrum
from labelm.tables.given_arrays import task_of_arrays

RNG = np.random.default_rng(0)
X = RNG.normal(size=(40, 3)).round(4)
Y = np.arange(40) % 2
PATIENT = RNG.permutation(40) % 4


def csv(**columns):
    return pd.DataFrame(columns).to_csv(index=False)


def mat(**arrays):
    file = io.BytesIO()
    savemat(file, arrays)
    return file.getvalue()


def idx(array):
    return bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes() + array.tobytes()


@pytest.mark.parametrize("name", ["patient_id", "Subject", "waferID", "Speaker No."])
def test_a_column_that_names_groups_keeps_them_on_one_side_from_a_file_and_from_python(load, name):
    frame = pd.DataFrame({name: PATIENT, "a": X[:, 0], "b": X[:, 1]})
    given, _ = task_of_arrays((frame, PATIENT % 2), TaskConfig(dataset="arrays"), 0)
    for task in (load(csv(**frame, label=PATIENT % 2)), given):
        assert task.feature_names == ("a", "b")
        for is_training in choose_split(task, "auto", 0.7).draw(task, 0.7, 5, 0):
            assert not np.intersect1d(PATIENT[is_training], PATIENT[~is_training]).size
    assert choose_split(task, "random", 0.7).kind == "random"
    assert f"share their {name!r} with a test row" in choose_split(task, "time", 0.7).notes[-1]


@pytest.mark.parametrize("column", [{"patient": Y}, {"patient_id": np.arange(40)}, {"class_id": PATIENT}])
def test_a_flag_an_id_for_each_row_or_a_class_names_no_groups(load, column):
    assert load(csv(**column, a=X[:, 0], y=X[:, 1])).groups is None


DAYS = pd.date_range("2021-01-02", periods=40)
CLOCKS = {
    "ISO": {"Day": DAYS.strftime("%Y-%m-%d")},
    "day first": {"Day": DAYS.strftime("%d.%m.%Y")},
    "month first": {"Day": DAYS.strftime("%m/%d/%Y")},
    "time of day": {"at": [f"12:{minute:02}:30" for minute in range(40)]},
    "seconds": {"Time (s)": np.arange(40) / 8 - 1},
    "an oscilloscope's": {"x-axis": np.arange(40) / 8 - 1},
}


@pytest.mark.parametrize("clock", CLOCKS)
@pytest.mark.parametrize("step", [1, -1], ids=["oldest first", "newest first"])
def test_a_clock_puts_the_rows_in_time_order(load, clock, step):
    table = pd.DataFrame({**CLOCKS[clock], "a": X[:, 0], "y": X[:, 1]})[::step].to_csv(index=False)
    task = load(table)
    assert (task.features.ravel().tolist(), choose_split(task, "auto", 0.7).kind) == ([*X[:, 0]], "time")
    windows = load(table, window=2, features=["y"])
    assert (windows.features[0].tolist(), windows.target.tolist()) == ([*X[:2, 1]], [*X[2:, 1]])


def test_dates_in_no_order_are_no_clock(load):
    assert load(csv(born=DAYS[np.argsort(X[:, 2])], a=X[:, 0], y=X[:, 1])).clock is None


def test_new_rows_that_come_newest_first_foretell_the_future(save):
    config = TaskConfig(file=save(csv(day=DAYS[::-1], y=X[::-1, 0])), window=2)
    new, numbers = read_rows(config.file, load_task(config, 0), config)
    assert (numbers[0], new.features[0].tolist(), np.isnan(new.target[0])) == (1, [*X[-2:, 0]], True)


def test_arrays_of_two_lengths_are_listed_and_taken_only_by_name(load):
    content = mat(rx_test=X[:, 0], rx_train=X[:, 1], sent_test=Y[:20], sent_train=Y[20:], seen=X[:20, 2])
    for keys in ({}, {"target": "sent_train"}):
        with pytest.raises(InputError, match=r"'rx_train' \(40\), 'sent_test' \(20\).*task\.features"):
            load(content, **keys)
    assert load(content, target="sent_train", features=["seen"]).features.tolist() == X[:20, 2:].tolist()


def test_complex_readings_give_two_features_and_complex_symbols_classes(load):
    task = load(mat(tx=np.array([1 + 1j, 1 - 1j, -1 + 1j, -1 - 1j])[PATIENT], rx=X[:, 0] + 1j * X[:, 1]))
    assert task.features.tolist() == X[:, :2].tolist()
    assert [task.classes[int(n)] for n in task.target] == [
        *np.array(["1+1j", "1-1j", "-1+1j", "-1-1j"])[PATIENT]
    ]


@pytest.mark.parametrize("suffix", ["", "_train"])
def test_a_test_files_arrays_may_say_that_they_are_for_testing(load, save, suffix):
    test = save(mat(Xtest=X[30:], ytest=Y[30:]), "test.mat")
    task = load(mat(**{f"X{suffix}": X[:30], f"y{suffix}": Y[:30]}), test_file=test)
    assert (task.features.tolist(), task.target.tolist(), task.is_test.sum()) == (X.tolist(), [*Y], 10)


@pytest.mark.parametrize(("pack", "suffix"), [(bytes, ""), (gzip.compress, ".gz")])
def test_mnists_own_form_is_read_with_the_labels_beside_it(save, pack, suffix):
    images = np.random.default_rng(0).integers(0, 256, (40, 3, 2), np.uint8)
    config = TaskConfig(file=save(pack(idx(images)), f"train-images-idx3-ubyte{suffix}"))
    with pytest.raises(InputError, match="Put their labels beside them"):
        load_task(config, 0)
    labels = save(pack(idx(PATIENT[1:].astype(np.uint8))), f"train-labels-idx1-ubyte{suffix}")
    with pytest.raises(InputError, match="one label for each of the 40 images"):
        load_task(config, 0)
    with pytest.raises(InputError, match="holds only labels"):
        load_task(TaskConfig(file=labels), 0)
    labels.write_bytes(pack(idx(PATIENT.astype(np.uint8))))
    task = load_task(config, 0)
    assert (task.features.tolist(), task.target.tolist()) == (images.reshape(40, 6).tolist(), [*PATIENT])


@pytest.mark.parametrize(
    ("header", "form"),
    [("@problemName Toy", r"\.ts file"), ("@relation Toy\n@attribute bag relational", "relational")],
)
def test_nested_series_are_refused_with_what_to_save_instead(load, header, form):
    with pytest.raises(InputError, match=f"{form}.*a row for each series"):
        load(f"{header}\n@data\n1,2,3:1\n")


def test_many_columns_that_are_left_out_alike_get_one_note(load):
    (note,) = load(np.column_stack([np.zeros((40, 30)), X, Y]).tolist()).notes
    assert "and 22 more" in note


def test_a_target_that_was_saved_first_is_the_target_and_a_complex_one_is_two_outputs(load):
    assert load(mat(label=Y, a=X[:, 0], b=X[:, 1])).target.tolist() == Y.tolist()
    assert load(mat(x=X[:, 0], y=X[:, 1] + 1j * X[:, 2])).target.tolist() == X[:, 1:].tolist()


def test_more_classes_than_the_limit_are_refused(load, monkeypatch):
    monkeypatch.setattr("labelm.limits.CLASSES", 3)
    with pytest.raises(InputError, match="4 classes, over the limit of 3"):
        load(csv(a=X[:, 0], y=PATIENT), kind="classification")


def test_two_new_rows_are_too_few_for_their_first_column_to_be_a_clock(save):
    config = TaskConfig(file=save(X[:, :2].tolist()), window=2)
    new, _ = read_rows(save("0.5,1.5\n0.25,2.5\n", "new.csv"), load_task(config, 0), config)
    assert new.features.tolist() == [[0.5, 0.25, 1.5, 2.5]]


def test_a_trace_whose_axis_is_not_of_light_is_refused(save):
    with pytest.raises(InputError, match="wavelengths or frequencies of light"):
        read_spectrum(save(csv(point=np.arange(1, 41), dBm=X[:, 0])))
