"""What a stored config names comes from the user, and its RF limit is the one that holds now."""

import shutil
import sys
from pathlib import Path

import h5py
import pytest

from lab import Interrupter, Saboteur, emulator, stepping, write_config
from labelm.config import load_bench
from labelm.errors import InputError
from labelm.folders import cache_folder
from labelm.lifecycle.trust import refuse_untrusted_bench, refuse_untrusted_code, remember
from labelm.session import Session

pytestmark = pytest.mark.usefixtures("quick")

TINY = {
    "task": {"dataset": "iris", "rows": 12},
    "training": {"repartitions": 1, "ridge": 1e-6},
    "readout": {"modes": "digital", "nodes": 4},
}
SWEEP = ("--over", "encoding.repeat=1,2")
DRIVER = "from labelm_drivers import ScpiGenerator\nclass Generator(ScpiGenerator): ...\n"
LOUDER = "def go(bench):\n    bench.spectrum()\n    bench.set_rf(-2)\n    bench.spectrum()\n"


def stopped(cli, *arguments):
    with stepping(Interrupter(20)):
        outcome = cli("run", *arguments, "--json")
    assert outcome.status == 130, outcome.err
    return outcome.json[-1]["session"]


def write_bench(limit_dbm, bench=None, path=Path("bench.yaml"), **rf):
    bench = dict(bench or {})
    write_config(path, bench | {"rf": bench.get("rf", {}) | {"max_power_dbm": limit_dbm} | rf})
    return write_config(Path("c.yaml"), TINY | {"bench": str(path)})


def move_to(monkeypatch, folder):
    Path(folder).mkdir()
    monkeypatch.chdir(folder)


def test_a_driver_outside_the_folder_is_loaded_only_for_the_one_who_ran_it(cli, tmp_path, monkeypatch):
    far = tmp_path / "far"
    far.mkdir()
    (far / "far_driver.py").write_text(DRIVER, encoding="utf-8")
    monkeypatch.setattr(sys, "path", list(sys.path))
    move_to(monkeypatch, tmp_path / "own")
    with emulator() as bench:
        config = write_bench(0, bench.bench, far / "bench.yaml", driver="far_driver:Generator")
        session = stopped(cli, config, *SWEEP)
        config.unlink()
        sent = len(bench.rf_commands)
        move_to(monkeypatch, tmp_path / "colleague")
        for words in ([], ["--queue"], ["--skip"]):
            refused = cli("resume", session, *words)
            assert (refused.status, "code outside this folder" in refused.err) == (2, True)
        assert ("far_driver" in sys.modules, len(bench.rf_commands)) == (False, sent)
        monkeypatch.chdir(tmp_path / "own")
        (far / "far_driver.py").write_text(f"{DRIVER}\n# edited", encoding="utf-8")
        (resumed,) = cli("resume", session, "--json").json
        assert any("bench.rf.driver (far_driver:Generator) changed" in note for note in resumed["notes"])


def test_addresses_are_used_only_if_the_user_knows_them_and_the_limit_is_todays(cli, monkeypatch):
    with emulator() as bench:
        (trained,) = cli("run", write_bench(0, bench.bench), "--json").json
        Path("rows.csv").write_text("5.1,3.5,1.4,0.2\n6.0,3.0,4.0,1.3\n", encoding="utf-8")
        predict = ("predict", trained["session"], Path("rows.csv").absolute())
        commands = predict, ("resume", stopped(cli, "c.yaml"))
        sent = len(bench.rf_commands)
        shutil.rmtree(cache_folder())  # as on another PC
        move_to(monkeypatch, "colleague")
        for words in commands:
            assert "instruments that you have not used on this PC" in cli(*words).err
        monkeypatch.chdir("..")
        write_bench(-8, bench.bench)
        for words in commands:
            assert "rf.max_power_dbm is now -8" in cli(*words).err
        with Session.reopened(Path(trained["session"])) as session, session.writing():
            del session.contents["sittings/0/bench_file"]  # as format 2 has it
            session.put({})
        assert "rf.max_power_dbm is now -8" in cli(*predict).err
        assert len(bench.rf_commands) == sent


def test_a_vendors_library_and_any_key_that_names_code_fall_under_the_rule(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    config = load_bench(None)
    for name in ("/far/mine.py:rule", "../mine.py:rule", "os:system"):
        far = config.model_copy(update={"training": config.training.model_copy(update={"rule": name})})
        with pytest.raises(InputError, match=r"--set training\.rule="):
            refuse_untrusted_code(far, "s.h5")
        refuse_untrusted_code(far, "s.h5", {"training.rule"})
    usb = config.bench.input_filter.model_copy(update={"driver": "waveshaper-usb"})
    rf = config.bench.rf.model_copy(update={"driver": "manual"})
    own = config.bench.model_copy(update={"rf": rf, "input_filter": usb})
    remember(own)
    theirs = own.model_copy(update={"input_filter": usb.model_copy(update={"wsapi": "/far/wsapi.dll"})})
    with pytest.raises(InputError, match=r"code outside this folder: bench\.input_filter\.wsapi"):
        refuse_untrusted_bench(theirs, "s.h5")


@pytest.mark.parametrize(
    ("limit_dbm", "typed", "kept_dbm"), [(-5, [], -5), (3, [], 0), (-8, ["--set", "rf.max_power_dbm=-4"], -4)]
)
def test_a_resumed_queue_takes_a_lower_limit_and_no_higher_one_unasked(cli, limit_dbm, typed, kept_dbm):
    session = stopped(cli, write_bench(0), *SWEEP)
    write_bench(limit_dbm)
    summaries = cli("resume", session, "--queue", *typed, "--json").json
    sessions = [Session.read(Path(each["session"])) for each in summaries]
    assert [each.latest_config.bench.rf.max_power_dbm for each in sessions] == [kept_dbm] * 2


def test_a_queue_that_is_running_keeps_a_limit_that_is_lowered_meanwhile(cli):
    with stepping(Saboteur(5, lambda: write_bench(-8))):
        outcome = cli("run", write_bench(0), *SWEEP, "--json")
    assert (outcome.status, len(outcome.json), "is now -8" in outcome.err) == (2, 1, True)


def test_a_limit_given_for_a_run_overrules_a_file_that_has_not_changed(cli):
    typed = ("--set", "rf.max_power_dbm=0", "--set", "rf.power_dbm=-4")
    assert cli("run", write_bench(-5), *SWEEP, *typed).status == 0


def test_a_procedures_own_level_is_held_against_todays_limit_before_any_step(cli):
    write_bench(0)
    Path("mine.py").write_text(LOUDER, encoding="utf-8")
    session = stopped(cli, write_config(Path("own.yaml"), {"procedure": "mine.py:go", "bench": "bench.yaml"}))
    write_bench(-3)
    assert "-2 dBm is above rf.max_power_dbm (-3)" in cli("resume", session).err
    with h5py.File(session) as file:
        assert (file["log/count"][0], len(file["sittings"])) == (20, 1)
