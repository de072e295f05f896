"""Masks as labelm 0.3.0 wrote them. format-3/write_masks.py says how each file was made."""

import zipfile

import numpy as np
import pytest

import labelm
from lab import replays_alike
from labelm.experiment.design import stored_encoder
from labelm.lifecycle.replay import replay_over
from labelm.reports import write_report
from labelm.session import Session
from labelm.studies.scan_file import read_scan
from old_files import predicted, resumed, unpacked

pytestmark = pytest.mark.usefixtures("cli", "quick", "undrawn")


def old(name):
    return unpacked(3, name, "masks.zip")


def assert_owns_up(*texts):
    text = " ".join(texts)
    assert "a sigmoid for each line" in text
    assert "applies a linear map" not in text


@pytest.mark.parametrize("name", ["trained", "random"])
def test_a_finished_one_replays_to_the_same_results(name):
    path = old(name)
    before = path.read_bytes()
    session = Session.read(path)
    parameters = session.summary.sizes.digital_parameters
    assert replays_alike(session)
    assert session.summary.sizes.digital_parameters == parameters
    assert any("sigmoid" in note for note in session.summary.notes) == (name == "trained")
    assert path.read_bytes() == before


def test_an_older_mask_writes_what_it_was_trained_to_write():
    session = Session.read(old("trained"))
    encoder = stored_encoder(session)
    amplitudes = np.abs(encoder.fields(encoder.inputs(session.task.features)))
    assert np.ptp(amplitudes, axis=0).max() > 0.1
    np.testing.assert_array_equal(encoder.inputs(np.full((1, 4), 100.0)), 1)


def test_its_summary_report_and_archive_say_what_the_computer_did(cli, tmp_path):
    assert b"applies a linear map" in old("trained").read_bytes()
    assert_owns_up(*labelm.load(old("trained")).summary["notes"])
    report = write_report([old("trained")])
    assert_owns_up(report.path.read_text("utf-8"))
    assert cli("export", old("trained"), "--archive", tmp_path / "a.zip").status == 0
    with zipfile.ZipFile(tmp_path / "a.zip") as archive:
        (readme,) = (name for name in archive.namelist() if name.endswith("README.md"))
        assert_owns_up(*archive.read(readme).decode().split())


def test_a_stopped_one_resumes_with_its_own_masks():
    session = resumed(old("trained-stopped"))
    assert session.summary.results["optical"].mean > 0.9
    assert_owns_up(*session.summary.notes)


def test_it_still_predicts():
    rows, summary = predicted(old("trained"), ["setosa", "virginica"])
    assert rows.optical_prediction.tolist() == ["setosa", "virginica"]
    assert_owns_up(*summary["notes"])


def test_an_upgraded_one_is_not_taken_for_damaged_in_a_sweep():
    replays = replay_over(old("random"), {}, ["training.ridge=1e-3,1e-5"])
    assert [session.damage for session, _ in replays] == [[], []]


def test_a_scan_of_trained_masks_says_what_the_computer_did():
    assert_owns_up(*read_scan(old("scan")).notes)
