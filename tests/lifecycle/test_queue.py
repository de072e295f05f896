"""A queue outlives its process, and tells a server of ours how it ended."""

import json
import shlex
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
import pytest

from lab import Interrupter, Saboteur, emulator, is_safe, stepping, write_config, write_table
from labelm.catalog import Index
from labelm.lifecycle.resume_queue import _carried
from labelm.session import Session

pytestmark = pytest.mark.usefixtures("quick")

TINY = {
    "task": {"dataset": "iris", "rows": 12},
    "training": {"repartitions": 1, "ridge": 1e-6},
    "readout": {"modes": "digital", "nodes": 4},
}
SWEEP = ("--over", "encoding.repeat=1,2,3")
PAIR = ("--over", "encoding.repeat=1,2")
RUNS = Path("runs")


def config(name="c.yaml", **blocks):
    return write_config(Path(name), TINY | blocks)


def stopped(cli, *arguments, steps=20):
    with stepping(Interrupter(steps)):
        outcome = cli(*arguments, "--json")
    assert outcome.status == 130, outcome.err
    return outcome.json[-1]


def waiting_in(folder):
    return [entry for entry in Index(folder).entries() if entry["state"] == "waiting"]


def sessions():
    return sorted(map(Session.read, RUNS.glob("*.h5")), key=lambda session: session.config.name)


def test_the_printed_command_finishes_a_stopped_sweep_as_it_was_queued(cli):
    last = stopped(cli, "run", config(), *SWEEP)
    waiting = waiting_in(RUNS)
    assert [each["name"] for each in waiting] == ["c repeat=2", "c repeat=3"]
    assert {Path(each["behind"]).name for each in waiting} == {Path(last["session"]).name}
    config(seed=7)
    words = shlex.split(last["resume"].replace("\\", "/"))[1:]
    assert stopped(cli, *words, steps=last["settles"] + waiting[0]["planned_settles"])["name"] == "c repeat=2"
    outcome = cli(*words, "--json")
    assert [each["name"] for each in outcome.json] == ["c repeat=2", "c repeat=3"]
    assert outcome.json[-1]["settles"] == waiting[-1]["planned_settles"]
    assert [(s.state, s.config.encoding.repeat, s.config.seed) for s in sessions()] == [
        ("complete", repeat, 0) for repeat in (1, 2, 3)
    ]
    assert {path.suffix for path in RUNS.iterdir()} == {".h5"}


def test_the_list_gives_the_command_that_finishes_a_stopped_queue(cli):
    stopped(cli, "run", config(), *PAIR)
    listed = cli("list").out
    assert listed.count("--queue") == 1
    assert cli(*shlex.split(listed.splitlines()[-1].replace("\\", "/"))[1:]).status == 0
    assert [session.state for session in sessions()] == ["complete"] * 2
    assert "--queue" not in cli("list").out


def test_a_kill_just_as_a_session_is_made_loses_and_repeats_no_run(cli):
    code = (
        "import os, labelm.lifecycle.queue as queue\n"
        "queue.sit = lambda *arguments: os._exit(9)\n"
        "from labelm.cli import main; main()"
    )
    assert subprocess.run([sys.executable, "-c", code, "run", config(), *PAIR]).returncode == 9
    (killed,) = sessions()
    with Path(waiting_in(RUNS)[0]["queue"]).open("ab") as file:
        file.write(b'\n{"run":1,"sess')
    assert (killed.state, len(waiting_in(RUNS))) == ("killed", 1)
    assert cli("resume", killed.path, "--queue").status == 0
    assert [session.state for session in sessions()] == ["complete"] * 2


def test_a_plain_resume_starts_nothing_and_says_what_waits(cli):
    outcome = cli("resume", stopped(cli, "run", config(), *PAIR)["session"])
    assert "1 run waits" in outcome.err
    assert "--queue" in outcome.err
    sessions()[0].path.unlink()  # put away, and not to be measured again
    assert cli("resume", Path(waiting_in(RUNS)[0]["queue"])).status == 0
    assert [session.config.encoding.repeat for session in sessions()] == [2]


def test_a_stopped_session_can_be_skipped(cli):
    assert cli("resume", stopped(cli, "run", config(), *PAIR)["session"], "--queue", "--skip").status == 0
    assert [session.state for session in sessions()] == ["interrupted", "complete"]


def test_a_dry_queue_stays_dry_and_a_real_one_follows_new_addresses_with_the_rf_on(cli):
    sweep = ("--over", "rf.power_dbm=-5,-5.2")
    with emulator() as old:
        dry = stopped(cli, "run", config(bench=dict(old.bench)), *sweep, "--dry-run", "--out", "dry")
        assert cli("resume", dry["session"], "--queue").status == 0
        assert old.steps == 0
        last = stopped(cli, "run", "c.yaml", *sweep, steps=45)
        with emulator() as new:
            moved = write_config(Path("moved.yaml"), dict(new.bench))
            reads = old.steps
            outcome = cli("resume", last["session"], "--queue", "--set", f"bench={moved}")
            assert outcome.status == 0, outcome.err
            assert (new.rf_commands.count("OUTP:STAT 1"), is_safe(new), old.steps) == (1, True, reads)
    assert {(s.state, s.config.bench.rf.power_dbm) for s in sessions()} == {
        ("complete", -5),
        ("complete", -5.2),
    }


def test_waiting_runs_take_from_a_new_bench_all_but_what_they_differ_in():
    old = {"rf": {"driver": "scpi", "resource": "A"}, "laser": {"set_at_start": {"ch1.power": 1}}}
    queued = [old | {"rf": old["rf"] | {"power_dbm": level}} for level in (-5, -6)]
    now = {"rf": {"driver": "manual", "power_dbm": -4}, "laser": {"set_at_start": {"ch1.power": 2}}}
    assert _carried(queued[1], now, queued) == now | {"rf": {"driver": "manual", "power_dbm": -6}}


def test_a_changed_table_never_gets_into_a_sweep(cli):
    features = np.random.default_rng(0).random((12, 2))
    tables = [write_table(Path(f"{name}.csv"), features + n, "ab" * 6) for n, name in enumerate("ab")]
    configs = [config(f"{name}.yaml", task={"file": table}) for name, table in zip("ab", tables, strict=True)]
    last = stopped(cli, "run", *configs, "--over", "encoding.repeat=1,2")
    Path("a.csv").unlink()  # its rows are in the session
    write_table(Path("b.csv"), features, "ab" * 6)
    refused = cli("resume", last["session"], "--queue")
    assert (refused.status, "b.csv has other rows" in refused.err, len(sessions())) == (2, True, 1)
    write_table(Path("b.csv"), features + 1, "ab" * 6)
    assert cli("resume", last["session"], "--queue").status == 0
    assert len(sessions()) == 4


def test_a_procedure_outside_the_folder_is_run_only_if_the_user_names_it(cli, tmp_path_factory):
    file = tmp_path_factory.mktemp("far") / "mine.py"
    file.write_text("open('imported', 'w').close()\ndef go(bench):\n    return 1\n", encoding="utf-8")
    last = stopped(cli, "run", config(), write_config(Path("own.yaml"), {"procedure": f"{file}:go"}))
    Path("imported").unlink()
    refused = cli("resume", last["session"], "--queue")
    assert (refused.status, "outside this folder" in refused.err) == (2, True)
    assert not Path("imported").exists()
    assert f"procedure={file}:go" in last["resume"]
    outcome = cli("resume", last["session"], "--queue", "--set", f"procedure={file}:go", "--json")
    assert outcome.json[-1]["returned"] == 1


def test_a_queue_is_whole_again_after_its_file_was_deleted(cli):
    def delete():
        for path in RUNS.glob("*.queue"):
            path.unlink()

    steps = cli("plan", config(), "--json").json[0]["settles"] + 10
    with stepping(Saboteur(5, delete)):
        stopped(cli, "run", "c.yaml", *SWEEP, steps=steps)
    shutil.move(RUNS, "moved")
    assert [each["name"] for each in waiting_in(Path("moved"))] == ["c repeat=3"]


def test_a_damaged_queue_is_refused_and_its_marks_stay_in_its_folder(cli):
    stopped(cli, "run", config(), *SWEEP)
    queue = Path(waiting_in(RUNS)[0]["queue"])
    with queue.open("a", encoding="utf-8") as file:
        file.write('\n{"run":2,"session":"../other.h5","is_over":true}')
    assert len(waiting_in(RUNS)) == 2
    queue.write_bytes(queue.read_bytes()[:50])
    assert waiting_in(RUNS) == []
    assert "damaged" in cli("resume", queue).err


@pytest.fixture
def inbox(monkeypatch):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.messages.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            server.answering.wait()
            self.send_response(server.status)
            self.end_headers()

        def log_message(self, *_):
            pass

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.messages, server.status, server.answering = [], 200, threading.Event()
        server.answering.set()
        server.url = f"json://me:s3cret@127.0.0.1:{server.server_port}/s3cret"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.answering.set()
        server.shutdown()


def test_one_message_is_sent_at_a_stop_and_one_at_the_end_and_the_address_is_not_kept(cli, inbox):
    last = stopped(cli, "run", config(), *PAIR, "--notify", inbox.url)
    assert not any(b"s3cret" in path.read_bytes() for path in RUNS.iterdir())
    outcome = cli("resume", last["session"], "--queue", "--notify", inbox.url)
    stop, end = inbox.messages
    assert ("STOPPED" in stop["title"], last["resume"] in stop["message"]) == (True, True)
    assert "2 runs finished" in end["message"]
    assert "c repeat=2 (SIMULATED): digital accuracy" in end["message"]
    assert "s3cret" not in f"{last}{outcome}"


@pytest.mark.parametrize("trouble", ["refuses", "hangs"])
def test_a_message_that_fails_changes_nothing(cli, inbox, trouble, monkeypatch):
    inbox.status = 500
    if trouble == "hangs":
        inbox.answering.clear()
        monkeypatch.setattr("labelm.cli.notify.PATIENCE_S", 0.3)
    before = set(threading.enumerate())
    outcome = cli("run", config(), "--notify", inbox.url)
    assert all(thread.daemon for thread in set(threading.enumerate()) - before)  # or labelm could not end
    assert (outcome.status, "not delivered" in outcome.err, "s3cret" in outcome.err) == (0, True, False)


def test_an_address_that_could_never_work_is_refused_before_the_run(cli, monkeypatch):
    outcome = cli("run", config(), "--notify", "s3cret")
    assert (outcome.status, "s3cret" in outcome.err, RUNS.exists()) == (2, False, False)
    monkeypatch.setitem(sys.modules, "apprise", None)
    assert "pip install apprise" in cli("run", "c.yaml", "--notify", "s3cret").err
