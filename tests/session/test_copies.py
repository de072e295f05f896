"""No file is replaced by one that lacks its readings."""

import shutil
from pathlib import Path

import pytest

from lab import DIGITAL, Interrupter, Saboteur, carry_on, opened, plan, run
from labelm.lifecycle import UnfinishedError
from labelm.session import Session

TINY = DIGITAL | {"task.rows": 12, "training.repartitions": 1, "readout.nodes": 4}


def stopped(folder, steps):
    with pytest.raises(UnfinishedError) as stop:
        run(plan("iris", TINY), folder, Interrupter(steps))
    return Path(stop.value.summary.session)


@pytest.mark.parametrize("spare", ["half done", "lacks only the results", "cut short"])
def test_an_older_spare_never_replaces_a_finished_session(cli, tmp_path, spare):
    job = plan("iris", TINY)
    copies = []
    steps = job.cost.settles if spare == "lacks only the results" else 20
    hand = Saboteur(steps, lambda: copies.append(next(tmp_path.glob("*.h5")).read_bytes()))
    path = Path(run(job, tmp_path, hand)["session"])
    finished = path.read_bytes()
    Path(f"{path}.new").write_bytes(finished[:5000] if spare == "cut short" else copies[0])
    assert cli("list", tmp_path, "--json").json[0]["state"] == "complete"
    assert Session.read(path).state == "complete"
    assert path.read_bytes() == finished


def test_a_resume_keeps_a_spare_that_has_other_readings(tmp_path):
    path = stopped(tmp_path / "here", 20)
    shutil.copy(stopped(tmp_path / "there", 30), f"{path}.new")
    assert len(Session.read(path).log) == 20
    assert opened(carry_on(path)).state == "complete"
    assert len(Session.read(path.with_stem(f"{path.stem}-other")).log) == 30


def test_a_run_keeps_a_session_that_was_put_in_its_place(tmp_path):
    other = stopped(tmp_path / "there", 30)
    folder = tmp_path / "here"

    def swap():
        hand.log.file._release()  # or Windows would refuse
        other.replace(next(folder.glob("*.h5")))
        hand.log.file.rewrite()

    hand = Saboteur(10, swap)
    assert opened(run(plan("iris", TINY), folder, hand)).state == "complete"
    assert len(Session.read(next(folder.glob("*-other.h5"))).log) == 30
