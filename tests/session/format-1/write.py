"""How files.zip was written, with commit ce857c0 in a folder /lab. It is never to be written anew."""

import shutil
from pathlib import Path

from labelm.calibration import CalibrationPlan
from labelm.measuring import Observer
from labelm.running import UnfinishedError, plan_files, plan_new_rows, replay, resume, run_queue

from labelm.cli import main
from labelm.config import load_bench
from labelm.emulator import Emulator, Faults, LightFault, Once
from labelm.session import Session

KEPT, RUNS = Path("kept"), Path("runs")
SMALL = {"task.rows": 30, "training.repartitions": 3}


class Stop(Observer):
    def __init__(self, steps=0, killed=None):
        self.left, self.killed = steps, killed

    def begin(self, session):
        self.path = session.path

    def step(self):
        self.left -= 1
        if self.left == 0:
            if self.killed:
                shutil.copy(self.path, KEPT / self.killed)
            raise KeyboardInterrupt


def keep(name, job, steps=0, killed=None, **options):
    stop = Stop(steps, killed)
    try:
        run_queue([job], RUNS, stop, lambda summary: None, **options)
    except UnfinishedError:
        assert steps
    return Path(shutil.copy(stop.path, KEPT / f"{name}.h5"))


def plan(settings, task="iris"):
    return plan_files([Path(f"{task}.yaml")], settings)[0]


KEPT.mkdir()
both = keep("experiment", plan(SMALL | {"readout.optical_repartitions": 2}))
drift = {"model.rf_drift_db_per_hour": 0.1, "model.theta_drift_rad_per_hour": 0.05}
keep("probes-drifting", plan(drift | {"training.acquire": "probe", "readout.modes": "optical"}))
keep("probes-refused", plan({"task.rows": 70, "training.acquire": "probe", "model.noise_floor": 2e-3}))
four = {"readout_filter.ports": [4, 3, 2, 1], "readout.nodes": 16, "training.rule": "auto"}
keep("components-four-ports", plan(SMALL | four | {"task.components": 3}, "wine"))
keep("symbols", plan(SMALL, "nlc"))
keep("regression", plan(SMALL | {"task.target": 1, "task.kind": "regression", "readout.modes": "digital"}))
keep("stopped-in-checks", plan(SMALL), 5)
keep("stopped-in-hidden", plan(SMALL), 300, killed="killed.h5")
keep("stopped-in-light", plan(SMALL), 590)
resume(keep("resumed", plan(SMALL), 200), {"readout_filter.settle_ms": 600}, Observer(), lambda summary: None)
shutil.move(replay(Session.read(both), {"training.ridge": 1e-3}, RUNS)["session"], KEPT / "replay.h5")

Path("new.csv").write_text("5.1,3.5,1.4,0.2\n6.9,3.2,5.7,2.3\n5.7,2.8,4.1,1.3\n")
new_rows = (both, Path("new.csv"), {"readout.modes": "digital,optical"})
keep("prediction", plan_new_rows(*new_rows, dry_run=True), dry_run=True)
keep("prediction-stopped", plan_new_rows(*new_rows, dry_run=True), 120, dry_run=True)

calibration = CalibrationPlan(
    load_bench(None, {"model.laser_offset_ghz": 37, "model.theta_rad": 1}), "b.yaml"
)
keep("calibration", calibration)
keep("calibration-stopped", calibration, 200)

faults = Faults(once=[Once("overrange", 30)], light=[LightFault("laser-off", 60, reads=2)])
quick = {"input_filter.settle_ms": 0, "readout_filter.settle_ms": 0}
with Emulator(load_bench(None, quick).bench, faults=faults) as emulator:
    keep("emulated-with-faults", plan({"task.rows": 12, "training.repartitions": 2, "bench": emulator.bench}))

try:
    main(
        ["scan", "iris.yaml", "--over", "model.m2=0,1,2", "--set", "training.repartitions=3", "--out", "scan"]
    )
except SystemExit:
    shutil.copy(next(Path("scan").glob("*.h5")), KEPT / "scan.h5")
shutil.make_archive("files", "zip", KEPT)
