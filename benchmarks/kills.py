"""Kill a run at random moments. Does every file open with plain h5py, keep its rows, and resume? POSIX only.

The log is made to start small, so that many kills fall where space is added or results are written.
"""

import os
import random
import signal
import tempfile
import time
from collections import Counter
from pathlib import Path

import h5py
import numpy as np
from common import arguments, plan, run

import labelm.measuring.cost
from labelm.measuring import Observer
from labelm.running import replay, resume, run_queue
from labelm.session import Session, empty_log


class Witness(Observer):
    """Tells the parent of each row that is finished."""

    def __init__(self, pipe: int) -> None:
        self.pipe = pipe

    def hidden(self, lines: object, power: object) -> None:
        os.write(self.pipe, b".")


options = arguments(__doc__, kills=200)
labelm.measuring.cost.empty_log = lambda photodiodes, *_: empty_log(photodiodes, 0, 0)
planned = plan("iris", {"task.rows": 40, "training.repartitions": 2})
run(planned)
start = time.perf_counter()
run(planned)
whole_s = time.perf_counter() - start

random.seed(0)
tally: Counter[str] = Counter()
while tally["killed"] < options.kills:
    with tempfile.TemporaryDirectory() as scratch:
        ours, theirs = os.pipe()
        if not (child := os.fork()):
            run_queue([planned], Path(scratch), Witness(theirs), lambda summary: None)
            os._exit(0)
        os.close(theirs)
        time.sleep(random.uniform(0, 1.2 * whole_s))
        os.kill(child, signal.SIGKILL)
        was_running = os.WIFSIGNALED(os.waitpid(child, 0)[1])
        finished = len(os.read(ours, 1000))
        os.close(ours)
        if not was_running or not (path := next(Path(scratch).glob("*.h5"), None)):
            continue
        tally["killed"] += 1
        with h5py.File(path) as file:
            before = file["hidden/power"][:]
        tally["opened with plain h5py"] += 1
        kept = np.isfinite(before).all(axis=1)
        tally["kept every finished row"] += int(kept.sum() >= finished)
        resume(path, (), Observer(), lambda summary: None)
        session = Session.read(path)
        tally["resumed, with those rows unchanged"] += int(
            (session["hidden/power"][kept] == before[kept]).all()
        )
        tally["complete, and reproduced by a replay"] += (
            session.state == "complete" and replay(session)["reproduced"]
        )
for what, count in tally.items():
    print(f"{count:4} {what}")
