"""Settles and score for the paper's procedure and for each faster way, on the default twins."""

import numpy as np
from common import TASKS, arguments, plan, row, run

from labelm.wording import score_text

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
options = arguments(__doc__, seeds=1)


def cells(task: str, way: str) -> tuple[str, str]:
    settings = WAYS[way] | {"training.repartitions": 30}
    summaries = [
        run(plan(task, settings | {"seed": seed}, options.banknote)) for seed in range(options.seeds)
    ]
    results = [next(iter(summary["results"].values())) for summary in summaries]
    score = score_text(results[0]["metric"], np.mean([result["mean"] for result in results]))
    return f"{np.mean([summary['settles'] for summary in summaries]):,.0f}", score


def the_papers(task: str, way: str) -> str:
    """The same readings, with the input filter set before the notches, and no references."""
    phases = plan(task, WAYS[way], options.banknote).cost.phases
    return f"{phases['hidden'] // 16 * 17 + phases.get('optical', 0) + phases.get('optical constants', 0):,}"


found = {way: [cells(task, way) for task in TASKS] for way in WAYS}
for place, title in enumerate(("Settles", "Score")):
    row(f"{title} (simulated)", *TASKS)
    for way in ("digital", "optical") if title == "Settles" else ():
        row(f"the paper's, {way}", *(the_papers(task, way) for task in TASKS))
    for way, its in found.items():
        row(way, *(each[place] for each in its))
