import shutil
from base64 import b64decode
from pathlib import Path
from xml.etree import ElementTree

import h5py
import numpy as np
import pytest
from bs4 import BeautifulSoup

import lab
from labelm.config import load_bench
from labelm.lifecycle import UnfinishedError, plan_calibration, plan_files, plan_new_rows
from labelm.session import Session, SessionFile

QUICK = {"task.rows": 30, "training.repartitions": 3, "readout.nodes": 8}


class Sessions:
    """Each is run once, when it is first asked for."""

    names = ("$x_$ <i>", "=1+1", "温度", "simulated")
    labels = ("<script>alert(1)</script>", "$\\bad{$", "_类", "@SUM(A1)", "a;=2+2")

    def __init__(self, folder):
        self.folder = folder
        self.made = {}

    def __getitem__(self, name):
        if name not in self.made:
            self.made[name] = Path(getattr(self, name)()["session"])
        return self.made[name]

    def iris(self):
        return lab.run(lab.plan("iris", QUICK), self.folder)

    def nlc(self):
        return lab.run(lab.plan("nlc", QUICK | {"task.rows": 60}), self.folder)

    def partial(self):
        with pytest.raises(UnfinishedError) as stop:
            lab.run(lab.plan("iris", QUICK | {"name": "partial"}), self.folder, lab.Interrupter(110))
        return stop.value.summary.as_json()

    def empty(self):
        session = lab.plan("iris", QUICK).new_session(dry_run=True)
        with session.created_in(self.folder, "empty"):
            return {"session": session.path}

    def odd(self):
        features = np.random.default_rng(0).random((40, 4))
        return self._table("<b>$odd_$", features, self.labels * 8, self.names, {})

    def probe(self):
        features = np.random.default_rng(0).random((60, 2))
        settings = {"training.acquire": "probe", "readout.nodes": 16, "readout_filter.ports": [1, 2, 3, 4]}
        return self._table("probe", features, np.where(features[:, 0] > 0.5, "hi", "lo"), None, settings)

    def regression(self):
        features = np.random.default_rng(0).random((30, 2))
        return self._table("regression", features, features.sum(axis=1), None, {"readout.modes": "optical"})

    def prediction(self):
        table = self.folder / "new.csv"
        names = ",".join(Session.read(self["iris"]).contents["data/feature_names"])
        table.write_text(f"{names}\n5.0,3.4,1.5,0.2\n6.7,3.1,5.6,99\n")
        return lab.run(plan_new_rows(self["iris"], table, dry_run=True), self.folder)

    def calibration(self):
        return lab.run(plan_calibration(load_bench(None), Path("new.yaml")), self.folder)

    def _table(self, name, features, target, names, settings):
        table = lab.write_table(self.folder / f"{len(self.made)}.csv", features, target, names)
        config = lab.write_config(self.folder / "own.yaml", {"name": name, "task": {"file": table}})
        quick = {"training.repartitions": 2, "readout.nodes": 8}
        return lab.run(plan_files([config], quick | settings)[0], self.folder)


@pytest.fixture(scope="session")
def sessions(tmp_path_factory):
    return Sessions(tmp_path_factory.mktemp("sessions"))


@pytest.fixture
def copy_of(sessions, tmp_path):
    """A session in the test's own folder. `changes` replace its datasets; None removes one."""

    def copy(name, changes=None, to=None):
        path = Path(shutil.copy(sessions[name], tmp_path / f"{to or name}.h5"))
        if changes:
            contents = Session.read(path).contents | changes
            SessionFile(path, {k: v for k, v in contents.items() if v is not None}, sync=False).close()
            with h5py.File(path, "r+") as file:  # they would vouch for the changes
                del file["checksums"]
        return path

    return copy


class Shown:
    """A report as a reader sees it: its text, and the texts in each of its figures."""

    def __init__(self, path):
        self.soup = BeautifulSoup(Path(path).read_text(encoding="utf-8"), "html.parser")
        self.text = " ".join(self.soup.body.get_text(" ").split())
        self.opening = " ".join(self.soup.header.get_text(" ").split())
        self.figures = {}
        for figure in self.soup.find_all("figure"):
            drawing = ElementTree.fromstring(b64decode(figure.img["src"].partition(",")[2]))
            self.figures[figure["id"]] = [(text.text or "").strip() for text in drawing.findall(".//{*}text")]


@pytest.fixture
def report(cli):
    def show(*arguments):
        outcome = cli("report", *arguments, "--json")
        assert (outcome.status, outcome.err) == (0, "")
        return Shown(outcome.json[0]["report"])

    show.read = Shown
    return show
