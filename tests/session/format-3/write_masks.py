"""How masks.zip was written, with commit 06930f6 in an empty folder. It is never to be written anew."""

import shutil
from contextlib import suppress
from pathlib import Path
from unittest import mock

import labelm
from labelm.config import Config
from labelm.errors import LabelmError
from labelm.session import Log
from labelm.studies.scan import run_scan
from labelm.studies.scan_file import write_scan
from labelm.studies.scan_plan import plan_scan

KEPT = Path("kept")
RUNS = Path("runs")
IRIS = {"name": "iris", "task": {"dataset": "iris", "rows": 45}, "training": {"repartitions": 1}}


def collect(name):
    (path,) = RUNS.glob("*.h5")
    return Path(shutil.move(path, KEPT / f"{name}.h5"))


def keep(name, method, stop_after=None):
    """Presses Ctrl-C once the log has `stop_after` steps."""
    add_step = Log.add_step

    def add_and_stop(log, *arguments):
        add_step(log, *arguments)
        if len(log) == stop_after:
            raise KeyboardInterrupt

    with mock.patch.object(Log, "add_step", add_and_stop), suppress(KeyboardInterrupt, LabelmError):
        labelm.run(IRIS, {"encoding.method": method}, out=RUNS)
    return collect(name)


KEPT.mkdir()
trained = keep("trained", "trained")
keep("trained-stopped", "trained", labelm.load(trained).summary["settles"] - 30)
keep("random", "random")

scan = plan_scan(Config.model_validate(IRIS), {"encoding.method": ["random", "trained"]})
write_scan(run_scan(scan, jobs=1), RUNS)
collect("scan")

shutil.make_archive("masks", "zip", KEPT)
