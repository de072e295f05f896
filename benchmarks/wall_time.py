"""Wall time on the emulator with a 500 ms settle, beside a loop that sets one filter after the other."""

import time

from common import arguments, plan, run

from labelm.config import integration_s, load_bench, make_drivers
from labelm.emulator import Emulator
from labelm.optics import FeatureLines, Filter, Notches
from labelm.session import layout

SETTLE_S = 0.5
options = arguments(__doc__, rows=14, upload_ms=50)
upload_s = options.upload_ms / 1000

with Emulator(load_bench(None).bench, upload_s=upload_s, photodiode_options={"nplc": 1}) as emulator:
    planned = plan("iris", {"bench": emulator.bench, "task.rows": options.rows, "readout.modes": "digital"})
    bench, design = planned.config.bench, planned.rehearsed.get(layout.DESIGN)
    start = time.perf_counter()
    summary = run(planned)
    whole_s = time.perf_counter() - start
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

step_s = summary["bench_seconds"] / summary["settles"]
least_s = summary["settles"] * (SETTLE_S + integration_s(bench) + upload_s)
iris_settles = plan("iris", {"readout.modes": "digital"}).cost.settles
iris_row_s = iris_settles * step_s / 150
print(f"Emulated: {summary['settles']} settles, {early_reads} early reads")
print(f"Wall time over settles × (settle + integration + upload): {whole_s / least_s:.3f}")
print(f"A row, over the plain loop's: {16 * step_s / loop_row_s:.3f}")
print(f"Iris with references and checks, over the plain loop with none: {iris_row_s / loop_row_s:.3f}")
