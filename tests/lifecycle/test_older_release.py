"""A replay of a file in which an older release found other figures than today's analysis does."""

import json
from importlib import import_module

import h5py
import pytest

from labelm.learning import score
from labelm.session import Session
from old_files import unpacked

pytestmark = pytest.mark.usefixtures("quick")


@pytest.fixture
def old(cli):
    """A file that 0.2.0 wrote."""
    return unpacked(2, "experiment")


@pytest.fixture
def change_the_analysis(monkeypatch):
    def other_score(*arguments):
        return score(*arguments).changed(mean=0.123)

    return lambda: monkeypatch.setattr("labelm.machine.scoring.score_predictions", other_score)


def test_both_figures_are_shown_and_it_is_no_failure(cli, old, change_the_analysis):
    stored = Session.read(old).summary.as_json()["results"]
    change_the_analysis()
    shown = cli("replay", old)
    today, _, before = shown.out.partition("stored other results")
    assert shown.status == 0
    assert "digital accuracy: 12.3 %" in today
    assert f"digital accuracy: {100 * stored['digital']['mean']:.1f} %" in before
    summary = json.loads(cli("replay", old, "--json").out)
    assert summary["reproduced"] is False
    assert summary["older_release"]["version"] == "0.2.0"
    assert summary["older_release"]["results"] == stored


def test_a_stored_capacity_is_shown_too(cli, monkeypatch):
    stored = Session.read(unpacked(3, "capacity")).summary.capacity
    monkeypatch.setattr(import_module("labelm.lifecycle.replay"), "_arrays_agree", lambda *_: False)
    shown = cli("replay", "capacity.h5")
    assert shown.status == 0
    assert f"capacity: {stored.total:.1f}" in shown.out.partition("stored other results")[2]


@pytest.mark.parametrize("dataset", ["hidden/power", "results/digital/outputs"])
def test_damage_still_fails(cli, old, dataset):
    with h5py.File(old, "r+") as file:
        file[dataset][0, 0] = 0.5
    outcome = cli("replay", old)
    assert outcome.status == 1
    assert "damaged" in outcome.err


def test_results_that_this_release_added_to_an_old_file_must_come_out_again(cli, change_the_analysis):
    stopped = unpacked(2, "stopped-in-light")
    assert cli("resume", stopped).status == 0
    change_the_analysis()
    assert cli("replay", stopped).status == 1


def test_a_file_without_checksums_may_also_be_damaged(cli, change_the_analysis):
    change_the_analysis()
    assert "no checksums" in cli("replay", unpacked(1, "first")).out
