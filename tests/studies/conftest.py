from pathlib import Path

import pytest

from labelm.config import to_yaml
from labelm.errors import InputError
from labelm.tables import datasets


@pytest.fixture(autouse=True)
def offline(tmp_path, monkeypatch):
    """In an empty folder, with an empty cache and no download."""

    def fail():
        raise InputError("Banknote could not be downloaded. Name your copy in task.file.")

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LABELM_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(datasets, "download_banknote", fail)


@pytest.fixture(autouse=True)
def short_search(monkeypatch):
    """One round and one deal into folds, which take a tenth of the time."""
    monkeypatch.setattr("labelm.studies.search._ROUNDS", 1)
    monkeypatch.setattr("labelm.studies.judge._MOST_DEALS", 1)


@pytest.fixture
def banknote():
    path = Path(__file__).parents[3] / "shared" / "data" / "data_banknote_authentication.txt"
    if not path.exists():
        pytest.skip("no copy of the banknote file")
    return path


@pytest.fixture
def config():
    """Write a config: Iris with few repartitions, unless these blocks say otherwise."""

    def write(name="config.yaml", **blocks):
        path = Path(name)
        path.parent.mkdir(exist_ok=True)
        document = {"task": {"dataset": "iris"}, "training": {"repartitions": 5}} | blocks
        path.write_text(to_yaml(document), encoding="utf-8")
        return path

    return write


@pytest.fixture
def command(cli):
    """Run a command that must end with this status. Gives its JSON, or else all that it printed."""

    def run(*arguments, status=0):
        outcome = cli(*arguments)
        assert outcome.status == status, outcome.err
        return outcome.json[0] if "--json" in arguments else outcome.out + outcome.err

    return run
