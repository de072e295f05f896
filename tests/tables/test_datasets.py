"""The built-in data sets, and public files with known readings."""

import hashlib
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import load_digits, load_iris, load_wine

from labelm.config import TaskConfig
from labelm.errors import InputError
from labelm.tables import datasets, load_task
from labelm.tasks import channel_equalization

DATA = Path(__file__).resolve().parents[3] / "shared" / "data"
NOTES = "".join(f"{n % 5}.5,-{n % 3}.25,{n}.5,0.{n},{n % 2}\r\n" for n in range(12)).encode()


def built_in(dataset, seed=0, **keys):
    return load_task(TaskConfig(dataset=dataset, **keys), seed)


def class_sizes(task):
    return np.bincount(task.target.astype(int)).tolist()


def test_iris_and_wine_are_the_published_tables():
    iris, wine = built_in("iris"), built_in("wine")
    assert iris.features[0].tolist() == [5.1, 3.5, 1.4, 0.2]
    assert (iris.classes, class_sizes(iris)) == (("setosa", "versicolor", "virginica"), [50, 50, 50])
    assert (wine.features.shape, class_sizes(wine), wine.notes) == ((178, 13), [59, 71, 48], ())


@pytest.mark.parametrize(
    ("name", "load"), [("iris", load_iris), ("wine", load_wine), ("digits", load_digits)]
)
def test_a_bundled_table_is_what_scikit_learn_loads(name, load):
    task = built_in(name)
    expected = load()
    assert np.array_equal(task.features, expected.data)
    assert np.array_equal(task.target, expected.target)
    assert task.feature_names == tuple(expected.feature_names)
    assert task.classes == tuple(map(str, expected.target_names))


def test_the_digits_are_whole_images():
    task = built_in("digits")
    assert np.array_equal(task.features, load_digits().data)
    assert (task.classes, class_sizes(task)[0]) == (tuple("0123456789"), 178)


def test_columns_can_be_chosen_in_a_built_in_set():
    task = built_in("iris", target="Petal Width (cm)", features=(3, 1))
    assert (task.kind, task.features[0].tolist(), task.target[0]) == ("regression", [1.4, 5.1], 0.2)


def test_a_sample_follows_the_seed_and_keeps_the_tables_order():
    chosen = np.sort(np.random.default_rng([7, 2]).choice(150, 30, replace=False))
    assert np.array_equal(built_in("iris", seed=7, rows=30).features, built_in("iris").features[chosen])


def test_the_channel_task_follows_the_seed_and_keeps_its_symbols():
    expected = channel_equalization(200, 24, np.random.default_rng([3, 1]))
    assert np.array_equal(built_in("nlc", seed=3, rows=200).features, expected.features)
    assert len(built_in("nlc").target) == 5000
    narrow = built_in("nlc", seed=3, rows=200, features=("u(n)", "u(n+1)"))
    assert narrow.kind == "symbols"
    assert np.array_equal(narrow.features, expected.features[:, 7:9])
    assert np.array_equal(narrow.target, expected.target)


@pytest.mark.parametrize(
    ("name", "keys", "shape", "sizes"),
    [
        ("data_banknote_authentication.txt", {"dataset": "banknote"}, (1372, 4), [762, 610]),
        ("iris.data", {}, (150, 4), [50, 50, 50]),
        ("wine.data", {"target": 1}, (178, 13), [59, 71, 48]),
        ("tables/Iris.csv", {}, (150, 4), [50, 50, 50]),
        ("tables/penguins.csv", {"target": "species", "features": (3, 4, 5, 6)}, (342, 4), [151, 68, 123]),
        ("tables/penguins_raw.csv", {"target": 3, "features": (10, 11, 12, 13)}, (342, 4), [151, 68, 123]),
        ("tables/winequality-red.csv", {"kind": "classification"}, (1599, 11), [10, 53, 681, 638, 199, 18]),
        ("tables/seeds_dataset.txt", {}, (210, 7), [70, 70, 70]),
        ("tables/breast-cancer-wisconsin.data", {}, (683, 9), [444, 239]),
    ],
)
def test_a_public_file_reads_as_published(name, keys, shape, sizes):
    if not (DATA / name).exists():
        pytest.skip(f"{name} is not in {DATA}")
    task = load_task(TaskConfig(file=DATA / name, **keys), 0)
    assert (task.features.shape, class_sizes(task)) == (shape, sizes)


def test_a_resaved_banknote_copy_reads_and_another_table_does_not(save, rows):
    task = built_in("banknote", file=save(NOTES.replace(b"\r", b"")))
    assert task.feature_names == ("variance", "skewness", "curtosis", "entropy")
    assert task.notes == ("This copy has 12 rows, where the banknote data set has 1372.",)
    with pytest.raises(InputError, match="4 columns, where the banknote file has 5"):
        built_in("banknote", file=save(rows))


@pytest.fixture
def server(tmp_path, monkeypatch):
    """A loopback stand-in for UCI."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.server.requests += 1
            self.send_response(self.server.status)
            self.end_headers()
            self.wfile.write(self.server.body)

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.status, server.body = 0, 200, NOTES
        url = f"http://127.0.0.1:{server.server_port}/banknote.txt"
        monkeypatch.setattr(datasets, "BANKNOTE_URL", url)
        monkeypatch.setattr(datasets, "BANKNOTE_SHA256", hashlib.sha256(NOTES).hexdigest())
        monkeypatch.setenv("LABELM_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "*")
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def test_banknote_is_downloaded_once_and_again_if_the_cache_is_damaged(server, tmp_path):
    assert built_in("banknote").features[1].tolist() == [1.5, -1.25, 1.5, 0.1]
    built_in("banknote")
    assert server.requests == 1
    (tmp_path / "cache" / "banknote.txt").write_bytes(NOTES[:-20])
    assert (len(built_in("banknote").target), server.requests) == (12, 2)


@pytest.mark.parametrize(
    ("status", "body", "cause"),
    [(404, b"", "404"), (200, NOTES[:-20], "does not match the known hash")],
    ids=["missing", "changed"],
)
def test_a_bad_download_is_refused_and_not_kept(server, tmp_path, status, body, cause):
    server.status, server.body = status, body
    with pytest.raises(InputError, match=cause):
        built_in("banknote")
    assert not list(tmp_path.glob("cache/*"))


def test_without_an_answer_the_message_says_which_file_to_fetch(server, monkeypatch):
    server.shutdown()
    monkeypatch.setattr(datasets, "TIMEOUT_S", 0.05)
    with pytest.raises(InputError, match=r"Fetch it from http://127.*/banknote\.txt .*task\.file"):
        built_in("banknote")
