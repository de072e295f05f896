"""How files.zip was written, with commit 06930f6 in a folder /tmp/lab. It is never to be written anew."""

import shutil
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from unittest import mock

import labelm
from labelm.acquisition import Observer
from labelm.cli import main
from labelm.config import load_bench
from labelm.lifecycle import UnfinishedError, plan_calibration, plan_files, plan_new_rows, run_queue
from labelm.session import Log, Session
from labelm.twins import Light

KEPT = Path("kept")
RUNS = Path("runs")
SMALL = {"task.rows": 21, "training.repartitions": 2}
DIGITAL = {"readout.modes": "digital"}
PROBES = {"task.rows": 90, "training.repartitions": 2, "training.acquire": "probe"}
OWN = {"encoding.method": "mine.py:Discriminant", "training.rule": "mine.py:rule"}
MINE = """import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import RidgeClassifier

from labelm import parts


class Discriminant:
    def fit(self, u, y):
        self.direction = LinearDiscriminantAnalysis(n_components=1).fit(u, y).scalings_[:, :1]

    def encode(self, u, lines):
        return np.exp(0.05j * (u @ self.direction) * lines)


def rule():
    return RidgeClassifier(alpha=1e-5)


def machine(bench):
    (repartition,) = parts.repartitions(bench)
    (layer,) = parts.measure_task(bench, parts.fit_encoders(bench))
    parts.score(bench, [parts.train(bench, layer, repartition).outputs(layer.power)], "computed")
    parts.score(bench, parts.read_in_light(bench, [layer]), "in light")
    bench.store("brightest", layer.power.max(axis=0))
    return {"nodes": bench.decide("nodes", lambda: layer.power.shape[1])}
"""


@contextmanager
def at_each_step(action):
    add_step = Log.add_step

    def add_and_act(log, *arguments):
        add_step(log, *arguments)
        action(log)

    with mock.patch.object(Log, "add_step", add_and_act):
        yield


@contextmanager
def stopping(after_steps):
    """Presses Ctrl-C once a session's log has this many steps."""

    def stop(log):
        if len(log) == after_steps:
            raise KeyboardInterrupt

    with at_each_step(stop), suppress(UnfinishedError) if after_steps else nullcontext():
        yield
        assert not after_steps


@contextmanager
def pm2_jumping_in_light():
    """PM2 loses 1 dB of RF once the anchors are being read."""
    power = Light.power
    jump_db = 0.0

    def jump(log):
        nonlocal jump_db
        if log.done["anchor 0"] > 3:
            jump_db = -1.0

    def nudged(light):
        light.room.nudge[1] = jump_db
        return power(light)

    with at_each_step(jump), mock.patch.object(Light, "power", nudged):
        yield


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


def steps_in(path):
    return len(Session.read(path).log)


mock.patch("platform.platform", lambda: "Linux").start()
KEPT.mkdir()
command("init")

both = keep("experiment", plan(SMALL))
keep("stopped-in-hidden", plan(SMALL), 150)
keep("stopped-in-light", plan(SMALL), steps_in(both) - 8)
with pm2_jumping_in_light():
    retrained = keep("retrained", plan(PROBES))
assert Session.read(retrained).summary["retrainings"]
with pm2_jumping_in_light():
    keep("retrained-stopped", plan(PROBES), steps_in(retrained) - 12)
keep("analyser", plan(SMALL | {"bench.spectrometer.port": 3}))
keep("analyser-stopped", plan(SMALL | {"bench.spectrometer.port": 3}), 150)
keep("one-photodiode", plan(SMALL | {"bench.readout_filter.ports": [1]}))
keep("one-photodiode-stopped", plan(SMALL | {"bench.readout_filter.ports": [1]}), 150)
keep("capacity", plan({"task.rows": 128, "task.inputs": 2, "readout.nodes": 4}, "capacity"))

command("replay", both, "--set", "training.ridge=1e-3", "--out", RUNS)
collect("replay")

Path("new.csv").write_text("5.1,3.5,1.4,0.2\n6.9,3.2,5.7,2.3\n")
new_rows = plan_new_rows(both, Path("new.csv"), {"readout.modes": "digital,optical"}, dry_run=True)
keep("prediction", new_rows, dry_run=True)

bench = load_bench(None, {"model.laser_offset_ghz": 37, "model.theta_rad": 1})
keep("calibration", plan_calibration(bench, Path("b.yaml")))
keep("calibration-stopped", plan_calibration(bench, Path("b.yaml")), 200)

Path("mine.py").write_text(MINE)
shutil.copy("mine.py", KEPT)
keep("own-machine", plan({"task.rows": 21} | OWN))
procedure = {"task.rows": 21, "procedure": "mine.py:machine"} | OWN
own = keep("own-procedure", plan(procedure))
keep("own-procedure-stopped", plan(procedure), steps_in(own) - 8)

with labelm.bench(dry_run=True) as by_hand:
    by_hand.spectrum(attenuation_db={0: 3.0}, phase_rad={1: 1.57})
    by_hand.note("Line 1 is turned by a quarter.")
collect("notebook")

command("scan", "iris.yaml", "--over", "model.m2=0,1,2", "--set", "training.repartitions=3", "--out", RUNS)
collect("scan")

with stopping(100):
    sweep = plan_files([Path("iris.yaml")], SMALL | DIGITAL, ["encoding.repeat=1,2"])
    run_queue(sweep, KEPT / "queue", Observer(), lambda summary: None)

command("export", KEPT / "own-machine.h5", "--archive", KEPT / "archive.zip")

shutil.make_archive("files", "zip", KEPT)
