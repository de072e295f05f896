import shutil
from base64 import b64decode
from pathlib import Path
from xml.etree import ElementTree

import h5py
import numpy as np
import pytest
from bs4 import BeautifulSoup
from matplotlib.text import Text

import lab
from labelm.config import load_bench
from labelm.lifecycle import UnfinishedError, plan_calibration, plan_files, plan_new_rows
from labelm.reports.page import _image as page_image
from labelm.reports.style import house_style
from labelm.session import Session, SessionFile
from labelm.twins import Light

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

    def dark(self):
        """Its laser goes off in the middle, and stays off."""
        plan = lab.plan("iris", QUICK | {"name": "dark", "faults.light_wait_s": 5})
        with pytest.MonkeyPatch.context() as patch, pytest.raises(UnfinishedError) as stop:
            off = lab.Saboteur(110, lambda: patch.setattr(Light, "power", lambda light: np.zeros(2)))
            lab.run(plan, self.folder, off)
        return stop.value.summary.as_json()

    def series(self):
        return lab.run(lab.plan("narma10", lab.DIGITAL | {"task.rows": 60, "readout.nodes": 2}), self.folder)

    def capacity(self):
        few = {"task.rows": 128, "task.inputs": 1, "readout.nodes": 2}
        return lab.run(lab.plan("capacity", few), self.folder)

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
    """A report as a reader sees it. Drawing is slow, so a figure is drawn only when it is looked at."""

    def __init__(self, path, charts=()):
        self.soup = BeautifulSoup(Path(path).read_text(encoding="utf-8"), "html.parser")
        self.text = " ".join(self.soup.body.get_text(" ").split())
        self.opening = " ".join(self.soup.header.get_text(" ").split())
        self.charts = {chart.name: chart for chart in charts}

    def figure(self, name):
        """The texts in it, without the cost of laying it out."""
        with house_style(self.charts[name].width_inches):
            return [text.get_text() for text in self.charts[name].draw().findobj(Text)]

    def rendered(self, name):
        """The texts in its image."""
        return self.texts(page_image(self.charts[name])["address"])

    @staticmethod
    def texts(address):
        drawing = ElementTree.fromstring(b64decode(address.partition(",")[2]))
        return [(text.text or "").strip() for text in drawing.findall(".//{*}text")]

    def table(self, heading):
        """The rows of the first table in a section, by their first cell."""
        table = self.soup.find("h2", string=heading).find_next("table")
        header, *rows = ([cell.text for cell in row.select("th, td")] for row in table.select("tr"))
        return {row[0]: dict(zip(header, row, strict=True)) for row in rows}

    def listing(self, title):
        return self.soup.find("summary", string=title).find_next("pre").text.splitlines()


@pytest.fixture
def undrawn(monkeypatch):
    """Pages are written without their figures, which are kept in this list."""
    charts = []

    def keep(chart):
        charts.append(chart)
        return {"address": "", "title": ""}

    monkeypatch.setattr("labelm.reports.page._image", keep)
    return charts


@pytest.fixture
def report(cli, undrawn):
    def show(*arguments):
        undrawn.clear()
        outcome = cli("report", *arguments, "--json")
        assert (outcome.status, outcome.err) == (0, "")
        return Shown(outcome.json[0]["report"], undrawn)

    return show


@pytest.fixture
def shown():
    return Shown
