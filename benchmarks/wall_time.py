"""Wall time on the emulator with a 500 ms settle, beside a loop that sets one filter after the other."""

import tempfile
import time
from pathlib import Path

import numpy as np
from common import arguments, plan, run

from labelm.config import integration_s, load_bench, make_drivers
from labelm.emulator import Emulator
from labelm.optics import FeatureLines, Filter, Notches
from labelm.session import Session, layout

SETTLE_S = 0.5
options = arguments(__doc__, rows=14, upload_ms=50)
upload_s = options.upload_ms / 1000

with Emulator(load_bench(None).bench, upload_s=upload_s, photodiode_options={"nplc": 1}) as emulator:
    planned = plan("iris", {"bench": emulator.bench, "task.rows": options.rows, "readout.modes": "digital"})
    bench, design = planned.config.bench, planned.rehearsed.get(layout.DESIGN)
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        summary = run(planned, Path(folder))
        whole_s = time.perf_counter() - start
        steps = Session.read(Path(summary["session"])).log.steps
    early_reads = emulator.counts()["early_reads"]

    rf, first, second, photodiodes = drivers = list(make_drivers(bench).values())
    scaled, notches = (
        design.scaling.apply(planned.rehearsed.task.features),
        Notches(design.nodes, bench.readout_filter.ports),
    )
    for driver in drivers:
        driver.connect()
    rf.switch_on(bench.rf.frequency_ghz, bench.rf.power_dbm)
    start = time.perf_counter()
    for written in Filter.writing(FeatureLines(design.lines).fields(scaled)):
        first.load(bench.grid(bench.input_filter).profile(written, first.limits))
        time.sleep(SETTLE_S)
        for notch in notches.filters:
            second.load(bench.grid(bench.readout_filter).profile(notch, second.limits))
            time.sleep(SETTLE_S)
            photodiodes.read()
    loop_row_s = (time.perf_counter() - start) / options.rows
    rf.switch_off()
    for driver in drivers:
        driver.close()

# The opening checks take several readings a step, and come once however long the run is.
opening = int(np.argmax(steps["phase"] == b"hidden"))
opening_settles = steps["settles"][:opening].sum()
after_opening_s = steps["time_s"][-1] - steps["time_s"][opening - 1]
step_s = after_opening_s / (summary["settles"] - opening_settles)
once_s = whole_s - after_opening_s
iris_settles = plan("iris", {"readout.modes": "digital"}).cost.settles
iris_row_s = (once_s + (iris_settles - opening_settles) * step_s) / 150
print(f"Emulated: {summary['settles']} settles, {early_reads} early reads")
print(f"Connecting, {opening_settles} opening settles, and scoring: {once_s:.0f} s")
print(
    f"A step, over settle + integration + upload: {step_s / (SETTLE_S + integration_s(bench) + upload_s):.3f}"
)
print(f"A row, over the plain loop's: {16 * step_s / loop_row_s:.3f}")
print(f"Iris with references and checks, over the plain loop with none: {iris_row_s / loop_row_s:.3f}")
