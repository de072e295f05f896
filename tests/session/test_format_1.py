"""Every kind of file that labelm 0.1.0 wrote. format-1/write.py says how each was made."""

import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest

from lab import carry_on, opened, replay, replays_alike, run
from labelm.lifecycle import plan_new_rows
from labelm.reports import write_reports
from labelm.reports.tables import session_tables
from labelm.session import Session
from labelm.studies.scan_file import read_scan

KEPT = Path(__file__).with_name("format-1")
FINISHED = "first experiment probes-drifting probes-refused components-four-ports symbols regression resumed"
FINISHED += " replay prediction calibration emulated-with-faults"
STOPPED = "stopped-in-checks stopped-in-hidden stopped-in-light killed prediction-stopped calibration-stopped"


@pytest.fixture
def old(tmp_path):
    shutil.unpack_archive(KEPT / "files.zip", tmp_path)
    shutil.copy(KEPT / "first.h5", tmp_path)
    return lambda name: tmp_path / f"{name}.h5"


@pytest.mark.parametrize("name", FINISHED.split() + STOPPED.split())
def test_it_opens_whole_and_replays(old, name):
    session, before, stored = Session.read(old(name)), old(name).read_bytes(), {}
    with h5py.File(old(name)) as file:
        assert file.attrs["format_version"] == 1
        file.visititems(
            lambda key, item: stored.update({key: item[()]} if isinstance(item, h5py.Dataset) else {})
        )
    assert stored.keys() <= session.contents.keys()
    for key, values in stored.items():
        if isinstance(values, np.ndarray) and values.dtype.kind != "O":
            for field in values.dtype.names or [...]:
                np.testing.assert_array_equal(session.contents[key][field], values[field])
    assert len(session_tables(session)["steps"]) == stored["log/count"][0]
    if name in FINISHED.split():
        assert replays_alike(session)
    else:
        assert replay(session)["differences"] is None
    assert old(name).read_bytes() == before


@pytest.mark.parametrize("name", STOPPED.split())
def test_a_stopped_one_resumes(old, name):
    readings = Session.read(old(name)).log.steps["reading"]
    session = opened(carry_on(old(name)))
    np.testing.assert_array_equal(session.log.steps["reading"][: len(readings)], readings)
    assert (session.state, replay(session)["differences"]) == ("complete", [])


def test_an_experiment_still_predicts(old, tmp_path):
    (tmp_path / "new.csv").write_text("5.1,3.5,1.4,0.2\n6.9,3.2,5.7,2.3\n")
    planned = plan_new_rows(
        old("experiment"), tmp_path / "new.csv", {"readout.modes": "digital,optical"}, dry_run=True
    )
    rows = session_tables(opened(run(planned, tmp_path)))["rows"]
    assert rows.digital_prediction.tolist() == rows.optical_prediction.tolist() == ["setosa", "virginica"]


@pytest.mark.parametrize("name", ["probes-drifting", "prediction", "calibration", "scan"])
def test_each_kind_reports(old, name):
    (report,) = write_reports([old(name)])
    assert "SIMULATED" in report.path.read_text("utf-8")
    assert read_scan(old("scan")).mean.shape == (3,)
