"""NumPy's, MATLAB's, ARFF and LIBSVM files."""

import io
import tracemalloc

import numpy as np
import pytest
from scipy.io import savemat
from scipy.sparse import csc_array

from labelm import limits
from labelm.config import TaskConfig
from labelm.errors import InputError
from labelm.tables import load_task, read_rows

X = np.random.default_rng(0).normal(size=(12, 3)).round(3)
Y = np.arange(12) % 2
WORDS = np.array(["ash", "oak"])[Y]


def saved(write, *values, **arrays):
    write(file := io.BytesIO(), *values, **arrays)
    return file.getvalue()


def libsvm(x, y):
    pairs = (" ".join(f"{n}:{value}" for n, value in enumerate(row, 1) if value) for row in x)
    return "".join(f"{label:+d} {row}\n" for label, row in zip(y, pairs, strict=True))


ARFF = (
    "% Trees, first batch, 1999\n@RELATION trees\n"
    + "".join(f"@attribute {name} numeric\n" for name in "abc")
    + "@attribute class {ash,oak}\n@DATA\n% 1, 2, 3, 4\n"
    + "".join(f"{a},{b},{c},{word}\n" for (a, b, c), word in zip(X, WORDS, strict=True))
)
FILES = {
    "npy": saved(np.save, np.column_stack([X, Y])),
    "npy of records": saved(np.save, np.rec.fromarrays([*X.T, WORDS], names="a,b,c,tree")),
    "npz": saved(np.savez_compressed, y=WORDS, X=X, gain=2.5),
    "npz of columns": saved(np.savez, a=X[:, 0], label=Y == 1, b=X[:, 1], c=X[:, 2]),
    "mat": saved(savemat, {"X": X, "y": Y, "made_by": "Ann"}),
    "mat with a sample in each column": saved(savemat, {"data": X.T, "kind": Y}, do_compression=True),
    "mat with a cell array": saved(savemat, {"meas": csc_array(X), "species": WORDS.astype(object)}),
    "arff": ARFF,
    "arff from Windows": ARFF.replace("\n", "\r\n").encode("utf-8-sig"),
    "libsvm": "# made by Ann\n" + libsvm(X, 2 * Y - 1),
}


@pytest.mark.parametrize("form", FILES)
def test_each_format_gives_the_numbers_written_and_serves_as_new_rows(save, form):
    config = TaskConfig(file=save(FILES[form]))
    task = load_task(config, 0)
    assert (task.features.tolist(), task.target.tolist(), task.kind) == (
        X.tolist(),
        Y.tolist(),
        "classification",
    )
    new, _ = read_rows(save(FILES[form], "new"), task, config)
    assert (new.features.tolist(), new.target.tolist()) == (X.tolist(), Y.tolist())


def test_what_libsvm_leaves_out_is_zero_also_in_a_test_file(save):
    test = save(libsvm([[0, 2.5, 0], [1.5, 0, 0]], [1, -1]), "test")
    task = load_task(TaskConfig(file=save(FILES["libsvm"]), test_file=test), 0)
    assert task.features[task.is_test].tolist() == [[0, 2.5, 0], [1.5, 0, 0]]


def images(count):
    rng = np.random.default_rng(count)
    pixels = rng.integers(0, 256, (count, 28, 28), np.uint8)
    pixels[:, 0] = 0
    return pixels, np.arange(count, dtype=np.uint8) % 10


def test_an_npz_with_its_own_split_keeps_its_images_whole_in_little_more_than_their_size(save):
    (x, y), (x_test, y_test) = images(900), images(100)
    config = TaskConfig(file=save(saved(np.savez, x_test=x_test, y_test=y_test, X_train=x, y_train=y)))
    load_task(config, 0)  # so that imports do not count
    tracemalloc.start()
    task = load_task(config, 0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.array_equal(task.features.reshape(-1, 28, 28), np.concatenate([x, x_test]))
    assert (task.is_test.tolist(), len(task.classes)) == ([False] * 900 + [True] * 100, 10)
    assert peak < 1.9 * task.features.nbytes
    new, _ = read_rows(save(saved(np.save, x_test[:2]), "new.npy"), task, config)
    assert np.array_equal(new.features, x_test[:2].reshape(2, -1))


def test_of_arrays_that_fit_either_axis_the_user_names_the_target(load):
    data = saved(np.savez, spectra=X, kind=Y, wavelength=[1530, 1550, 1570])
    with pytest.raises(InputError, match=r"differ in length.*task\.target"):
        load(data)
    task = load(data, target="kind")
    assert (task.features.tolist(), "'wavelength'" in task.notes[0]) == (X.tolist(), True)


class Planted:
    def __reduce__(self):
        return pytest.fail, ("the file was unpickled",)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (saved(np.save, np.array([Planted()])), "allow_pickle"),
        (saved(np.savez, x=X, y=np.array([Planted()] * 12)), "allow_pickle"),
        (saved(np.savez, x_train=X, y_train=Y[1:], x_test=X, y_test=Y), "differ in length"),
        (saved(np.save, np.where(X > 1, np.inf, X)), r"row \d+, column \d: 'inf' is infinite"),
        (FILES["npy"][:-9], "not a readable NumPy"),
        (FILES["mat"][:-90], "not a readable NumPy or MATLAB"),
        (saved(savemat, {"all": {"x": X, "y": Y}}), "plain arrays"),
        (saved(np.save, np.empty((12, 0))), "holds no array"),
        (b"MATLAB 7.3 MAT-file", "-v7"),
        (ARFF.replace("oak\n", "yew\n"), "not a readable ARFF.*yew"),
        ("1 2:0.5 1:0.5\n", "not a readable LIBSVM.*sorted"),
        ("1 2000000000:0.5\n", "limit of 5,000 columns"),
    ],
    ids=range(12),
)
def test_a_file_that_cannot_serve_is_refused_with_its_cause(load, content, message):
    with pytest.raises(InputError, match=message):
        load(content)


@pytest.mark.parametrize("form", ["npy", "npz", "mat", "arff", "libsvm"])
@pytest.mark.parametrize(("limit", "unit"), [("TABLE_ROWS", "rows"), ("TABLE_COLUMNS", "columns")])
def test_the_limits_of_text_hold_for_each_format(load, monkeypatch, form, limit, unit):
    monkeypatch.setattr(limits, limit, 3)
    with pytest.raises(InputError, match=f"limit of 3 {unit}"):
        load(FILES[form])


def test_a_compressed_array_is_limited_by_its_unpacked_size(load, monkeypatch):
    monkeypatch.setattr(limits, "TABLE_BYTES", 10_000)
    zeros = np.zeros((200, 100))
    for data in saved(np.savez_compressed, x=zeros), saved(savemat, {"x": zeros}, do_compression=True):
        with pytest.raises(InputError, match="limit of 10,000"):
            load(data)


def test_a_file_with_its_own_split_takes_no_test_file(load, save):
    data = saved(np.savez, x_train=X, y_train=Y, x_test=-X, y_test=Y)
    with pytest.raises(InputError, match=r"Remove task\.test_file"):
        load(data, test_file=save(FILES["npz"], "test.npz"))
    with pytest.raises(InputError, match=r"test\.npz.*a split already"):
        load(FILES["mat"], test_file=save(data, "test.npz"))


def test_a_code_for_gaps_counts_in_an_array_too(load):
    x = X.copy()
    x[3, 1] = -999
    assert load(saved(np.savez, x=x, y=Y), missing=[-999]).features.tolist() == np.delete(X, 3, 0).tolist()


def test_arrays_that_cannot_be_found_or_offered_by_name_are_refused(load):
    with pytest.raises(InputError, match=r"task\.hidden .* holds 'y' \(12\), 'X' \(12 × 3\)"):
        load(FILES["npz"], hidden="H")
    with pytest.raises(InputError, match="Save the features as x and the target as y"):
        load(saved(np.savez, **{"1$": X[:, 0], "2$": X[:, 1]}))
