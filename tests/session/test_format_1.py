"""Every kind of file that labelm 0.1.0 wrote. format-1/write.py says how each was made."""

import shutil
from pathlib import Path

import pytest

from lab import opened, replays_alike, run
from labelm.lifecycle import plan_new_rows, replay
from labelm.reports import write_report
from labelm.reports.tables import session_tables
from labelm.studies.scan_file import read_scan
from old_files import opened_whole, resumed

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
    before = old(name).read_bytes()
    session = opened_whole(old(name), 1)
    if name in FINISHED.split():
        assert replays_alike(session)
    else:
        assert replay(session).differences is None
    assert old(name).read_bytes() == before


@pytest.mark.parametrize("name", STOPPED.split())
def test_a_stopped_one_resumes(old, name):
    resumed(old(name))


def test_an_experiment_still_predicts(old, tmp_path):
    (tmp_path / "new.csv").write_text("5.1,3.5,1.4,0.2\n6.9,3.2,5.7,2.3\n")
    planned = plan_new_rows(
        old("experiment"), tmp_path / "new.csv", {"readout.modes": "digital,optical"}, dry_run=True
    )
    rows = session_tables(opened(run(planned, tmp_path)))["rows"]
    assert rows.digital_prediction.tolist() == rows.optical_prediction.tolist() == ["setosa", "virginica"]


@pytest.mark.parametrize("name", ["probes-drifting", "prediction", "calibration", "scan"])
def test_each_kind_reports(old, name):
    report = write_report([old(name)])
    assert "SIMULATED" in report.path.read_text("utf-8")
    assert read_scan(old("scan")).mean.shape == (3,)
