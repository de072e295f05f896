"""Whatever becomes of the output folder in mid-run, the whole session is kept, and labelm says where."""

import errno
import os
import shutil
from pathlib import Path

import pytest

import labelm
from lab import DIGITAL, ROOT, SMALL, Saboteur, opened, plan, replay, run, stepping
from labelm.lifecycle import UnfinishedError
from labelm.safety import locks
from labelm.session import Session, file

SHORT = SMALL | DIGITAL | {"task.rows": 12, "training.repartitions": 1}


def is_whole(summary):
    session = opened(summary)
    return len(session.log) == summary["settles"] and replay(session)["reproduced"]


@pytest.mark.skipif(os.name == "nt", reason="Windows lets no folder go while a file in it is open")
@pytest.mark.parametrize(
    ("mishap", "stopped"), [(shutil.rmtree, True), (lambda runs: runs.rename(runs.with_name("away")), False)]
)
def test_a_folder_that_is_deleted_or_renamed_is_made_again(tmp_path, mishap, stopped):
    def action():
        mishap(tmp_path / "runs")
        if stopped:
            raise KeyboardInterrupt

    hand = Saboteur(100, action)
    try:
        summary = run(plan("iris", SHORT), tmp_path / "runs", hand)
    except UnfinishedError as error:
        summary = error.summary.as_json()
    assert len(opened(summary).log) == summary["settles"] >= 100
    assert opened(summary).state == ("interrupted" if stopped else "complete")
    assert hand.warnings[0].endswith(f"It is whole again in {summary['session']}.")


def overwritten_in_the_middle(data):
    return data[:2000] + bytes(3000) + data[5000:]


@pytest.mark.parametrize(
    ("spoilt", "is_kept"),
    [(lambda data: b"", False), (lambda data: data[:5000], True), (overwritten_in_the_middle, True)],
    ids=["emptied", "truncated", "overwritten"],
)
def test_a_file_that_is_spoilt_in_place_is_whole_again_after_the_next_step(
    tmp_path, monkeypatch, spoilt, is_kept
):
    monkeypatch.setattr(file, "_LOOK_EVERY_S", -1)
    monkeypatch.setattr(file, "_PAUSE_PER_LOOK", -1)
    as_a_kill_leaves_it = tmp_path / "killed.h5"

    class Hand(Saboteur):
        def step(self):
            path = self.log.file.path
            if len(self.log) == 20:
                path.write_bytes(spoilt(path.read_bytes()))
            if len(self.log) == 21:
                shutil.copy(path, as_a_kill_leaves_it)
                raise KeyboardInterrupt

    hand = Hand(0, None)
    with pytest.raises(UnfinishedError):
        run(plan("iris", SHORT), tmp_path / "runs", hand)
    killed = Session.read(as_a_kill_leaves_it)
    assert (len(killed.log), killed.log.damaged_steps) == (21, [])
    assert sum("whole again" in warning for warning in hand.warnings) == 1
    assert any(tmp_path.glob("runs/*-other.h5")) == is_kept


@pytest.fixture
def share(tmp_path, monkeypatch):
    """A folder in which nothing can be written while `share.is_away`."""

    class Share:
        folder, is_away = tmp_path / "share", False

    def reach(path):
        if Share.is_away and Share.folder in Path(path).parents:
            raise OSError(errno.EIO, "Input/output error")

    class File(file.io.FileIO):
        def write(self, data):
            reach(self.name)
            return super().write(data)

    open_path = Path.open
    monkeypatch.setattr(Path, "open", lambda path, *how, **more: reach(path) or open_path(path, *how, **more))
    monkeypatch.setattr(file.io, "FileIO", File)
    return Share


def test_a_share_that_drops_out_leaves_the_session_in_the_rescue_folder(share, rescue_folder):
    hand = Saboteur(100, lambda: setattr(share, "is_away", True))
    summary = run(plan("iris", SHORT), share.folder, hand)
    assert Path(summary["session"]).parent == rescue_folder
    assert hand.warnings[0].endswith(
        f"(Input/output error). The whole session goes on in {summary['session']}."
    )
    assert is_whole(summary)


def test_a_share_that_is_back_by_the_end_gets_the_session(share, rescue_folder):
    class Hand(Saboteur):
        def step(self):
            share.is_away = 100 < len(self.log) < 150

    summary = run(plan("iris", SHORT), share.folder, Hand(0, None))
    assert (Path(summary["session"]).parent, list(rescue_folder.iterdir())) == (share.folder, [])
    assert is_whole(summary)


def test_a_folder_without_locks_is_used_and_a_second_writer_is_still_refused(tmp_path, monkeypatch):
    class Lock(locks.FileLock):
        def acquire(self, *arguments, **options):
            if Path(self.lock_file).parent == tmp_path:
                raise OSError(errno.ENOLCK, os.strerror(errno.ENOLCK))
            return super().acquire(*arguments, **options)

    def second_writer():
        (path,) = tmp_path.glob("*.h5")
        assert Session.read(path).state == "running"
        with pytest.raises(labelm.LabelmError, match="in use"), Session.reopened(path):
            pass

    monkeypatch.setattr(locks, "FileLock", Lock)
    assert is_whole(run(plan("iris", SHORT), tmp_path, Saboteur(50, second_writer)))


@pytest.mark.with_report
def test_a_change_of_working_directory_changes_nothing(tmp_path, monkeypatch, undrawn):
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path)
    with stepping(Saboteur(50, lambda: os.chdir("elsewhere"))):
        results = labelm.run(ROOT / "configs" / "iris.yaml", SHORT)
    assert (results.state, results.path.parent) == ("complete", tmp_path / "runs")
    assert results.path.with_suffix(".html").exists()


@pytest.mark.skipif(os.name == "nt", reason="Windows lets no folder go while a file in it is open")
@pytest.mark.parametrize("is_stopped", [False, True])
def test_a_queue_outlives_its_folder_and_measures_nothing_twice(cli, rescue_folder, is_stopped):
    runs = Path("share/runs")

    def drop_out():
        Path("share").rename("away")
        Path("share").touch()  # so that the folder cannot be made again

    class Hand(Saboteur):
        def step(self):
            super().step()
            if is_stopped and self.left == -5:
                raise KeyboardInterrupt

    settings = [f"--set={key}={value}" for key, value in (SHORT | {"readout.nodes": 4}).items()]
    with stepping(Hand(20, drop_out)):
        outcome = cli(
            "run",
            ROOT / "configs/iris.yaml",
            *settings,
            "--over=seed=1,2",
            "--out",
            runs,
            "--json",
        )
    summaries = outcome.json
    if is_stopped:
        assert "--queue" in summaries[0]["resume"]
        summaries = cli("resume", summaries[0]["session"], "--queue", "--json").json
    assert [(each["complete"], Path(each["session"]).parent) for each in summaries] == [
        (True, rescue_folder)
    ] * 2

    Path("share").unlink()
    Path("away").rename("share")
    (own_file,) = runs.glob("*.h5")
    as_it_dropped_out = own_file.read_bytes()
    (entry,) = cli("list", runs, "--json").json
    assert (entry["state"], entry["settles"]) == ("complete", summaries[0]["settles"])
    assert own_file.read_bytes() == Path(summaries[0]["session"]).read_bytes()

    own_file.write_bytes(as_it_dropped_out)  # `resume` must bring it back too
    with stepping(Saboteur(1, lambda: pytest.fail("measured again"))):
        assert cli("resume", entry["session"], "--queue").status == 0
    shutil.rmtree(rescue_folder)
    assert opened(entry).state == "complete"
    assert not list(runs.glob("*.queue"))
