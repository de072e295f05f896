"""How files.zip was written, with commit b2e2214 in a folder /tmp/lab. It is never to be written anew."""

import shutil
from contextlib import contextmanager, suppress
from pathlib import Path
from unittest import mock

import labelm
from labelm.acquisition import Observer
from labelm.cli import main
from labelm.config import load_bench
from labelm.emulator import Emulator, Faults, LightFault, Once
from labelm.lifecycle import UnfinishedError, plan_calibration, plan_files, plan_new_rows, run_queue
from labelm.session import Log

KEPT = Path("kept")
RUNS = Path("runs")
SMALL = {"task.rows": 15, "training.repartitions": 2}
DIGITAL = {"readout.modes": "digital"}
ROOM = {"model.room": "ordinary"}
PROCEDURE = """import numpy as np


def levels(bench):
    levels_dbm = bench.decide("levels", lambda: np.linspace(-11, -5, 3))
    carrier = []
    for level_dbm in levels_dbm:
        bench.set_rf(level_dbm)
        carrier.append(bench.spectrum()[15])
    bench.store("carrier", carrier)
    bench.note("Three levels.")
    return {"highest": max(carrier)}
"""


@contextmanager
def stopping(after_steps):
    """Press Ctrl-C once a session's log has this many steps."""
    add_step = Log.add_step

    def add_and_stop(log, *arguments):
        add_step(log, *arguments)
        if len(log) == after_steps:
            raise KeyboardInterrupt

    with mock.patch.object(Log, "add_step", add_and_stop), suppress(UnfinishedError):
        yield
        assert not after_steps


def command(*arguments):
    try:
        main([str(argument) for argument in arguments])
    except SystemExit as ending:
        assert not ending.code


def collect(name):
    (path,) = RUNS.glob("*.h5")
    return Path(shutil.move(path, KEPT / f"{name}.h5"))


def keep(name, job, stop_after=None, **options):
    with stopping(stop_after):
        run_queue([job], RUNS, Observer(), lambda summary: None, **options)
    return collect(name)


def plan(settings, config="iris"):
    return plan_files([Path(f"{config}.yaml")], settings)[0]


KEPT.mkdir()
command("init")

both = keep("experiment", plan(SMALL))
keep("probes", plan({"task.rows": 70, "training.acquire": "probe", "readout.modes": "optical"}))
keep("regression", plan(SMALL | DIGITAL | {"task.target": 1, "task.kind": "regression"}))
keep("symbols", plan(SMALL | {"task.rows": 30}, "nlc"))
keep("random-masks", plan(SMALL | {"encoding.method": "random", "encoding.masks": 2}))
trained = {"task.rows": 15, "encoding.method": "trained", "encoding.masks": 1}
keep("trained-masks", plan(trained))
keep("room", plan(SMALL | ROOM))
keep("stopped-in-hidden", plan(SMALL), 150)
keep("stopped-in-light", plan(SMALL), labelm.load(both).summary["settles"] - 8)
keep("room-stopped", plan(SMALL | ROOM), 200)
keep("trained-masks-stopped", plan(trained), labelm.load(KEPT / "trained-masks.h5").summary["settles"] - 30)

command("replay", both, "--set", "training.ridge=1e-3", "--out", RUNS)
collect("replay")

Path("new.csv").write_text("5.1,3.5,1.4,0.2\n6.9,3.2,5.7,2.3\n")
new_rows = plan_new_rows(both, Path("new.csv"), {"readout.modes": "digital,optical"}, dry_run=True)
keep("prediction", new_rows, dry_run=True)

bench = load_bench(None, {"model.laser_offset_ghz": 37, "model.theta_rad": 1})
keep("calibration", plan_calibration(bench, Path("b.yaml")))
keep("calibration-stopped", plan_calibration(bench, Path("b.yaml")), 200)

Path("mine.py").write_text(PROCEDURE)
Path("mine.yaml").write_text("procedure: mine.py:levels\n")
shutil.copy("mine.py", KEPT)
own = keep("procedure", plan({}, "mine"))
keep("procedure-stopped", plan({}, "mine"), labelm.load(own).summary["settles"] - 25)

with labelm.bench(dry_run=True) as by_hand:
    by_hand.spectrum(attenuation_db={0: 3.0}, phase_rad={1: 1.57})
    by_hand.note("Line 1 is turned by a quarter.")
collect("notebook")

faults = Faults(once=[Once("overrange", 30)], light=[LightFault("laser-off", 60, reads=2)])
quick = {"input_filter.settle_ms": 0, "readout_filter.settle_ms": 0}
with Emulator(load_bench(None, quick).bench, faults=faults) as emulator:
    keep("emulated", plan(SMALL | {"task.rows": 12, "bench": emulator.bench}))

command("scan", "iris.yaml", "--over", "model.m2=0,1,2", "--set", "training.repartitions=3", "--out", RUNS)
collect("scan")

with stopping(100):
    sweep = plan_files([Path("iris.yaml")], SMALL | DIGITAL, ["encoding.repeat=1,2"])
    run_queue(sweep, KEPT / "queue", Observer(), lambda summary: None)

shutil.make_archive("files", "zip", KEPT)
