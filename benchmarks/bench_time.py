"""Settles, bench time and score for the paper's procedure and for each faster way, on the default twins."""

import numpy as np
from common import TASKS, arguments, plan, row, run

from labelm.wording import duration_text, score_text

OPTICAL = {"readout.modes": "optical"}
DIGITAL = {"readout.modes": "digital"}
FOUR_PORTS = {"readout_filter.ports": [1, 2, 3, 4]}
WAYS = {
    "digital": DIGITAL,
    "digital, 16 nodes": DIGITAL | {"readout.nodes": 16},
    "digital, 4 ports": DIGITAL | FOUR_PORTS,
    "digital, 16 nodes, 4 ports": DIGITAL | FOUR_PORTS | {"readout.nodes": 16},
    "optical": OPTICAL,
    "optical, probes": OPTICAL | {"training.acquire": "probe"},
    "optical, probes, 16 nodes, 4 ports": OPTICAL
    | FOUR_PORTS
    | {"training.acquire": "probe", "readout.nodes": 16},
}
SETTLE_S = 0.52
options = arguments(__doc__, seeds=3)


def cells(task: str) -> dict[str, str]:
    found = {}
    for way, settings in WAYS.items():
        plans = [
            plan(task, settings | {"seed": seed, "training.repartitions": 30}, options.banknote)
            for seed in range(options.seeds)
        ]
        summaries = [run(each) for each in plans]
        results = [next(iter(summary["results"].values())) for summary in summaries]
        score = score_text(results[0]["metric"], np.mean([result["mean"] for result in results]))
        if way in ("digital", "optical"):
            # The same readings, with the input filter set before the notches, and no references.
            phases = plans[0].cost.phases
            settles = (
                phases["hidden"] // 16 * 17 + phases.get("optical", 0) + phases.get("optical constants", 0)
            )
            found[f"the paper's, {way} (counted)"] = (
                f"{settles:,}; {duration_text(settles * SETTLE_S)}; {score}"
            )
        settles, seconds = (
            np.mean([summary[key] for summary in summaries]) for key in ("settles", "bench_seconds")
        )
        found[way] = f"{settles:,.0f}; {duration_text(seconds)}; {score}"
    return found


columns = [cells(task) for task in TASKS]
row("Way (simulated): settles; time; score", *TASKS)
for way in columns[0]:
    row(way, *(column[way] for column in columns))
