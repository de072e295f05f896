"""The two example architectures on Iris, as means over seeds, on the default twins."""

from collections import defaultdict
from runpy import run_path

import numpy as np
from common import CONFIGS, arguments, plan, row, run

from labelm.config import load_config
from labelm.lifecycle import Plan, plan_config
from labelm.wording import score_text


def untrained(seed: int) -> Plan:
    """The SPSA example with no rounds: the random mask that it starts from."""
    spsa = run_path(str(CONFIGS / "spsa.py"))["spsa"]
    spsa.__globals__["ROUNDS"] = 0
    return plan_config(load_config(CONFIGS / "spsa.yaml", {"seed": seed}), spsa)


EXAMPLES = {
    "two-layers": lambda seed: plan("two-layers", {"seed": seed, "training.repartitions": 20}),
    "spsa": lambda seed: plan("spsa", {"seed": seed}),
    "spsa, no rounds": untrained,
}

options = arguments(__doc__, seeds=5, only="")
row("Example (simulated)", "Score's name", "Accuracy", "Best linear rule", "Settles")
for example in (name for name in EXAMPLES if options.only in name):
    found = defaultdict(list)
    for seed in range(options.seeds):
        summary = run(EXAMPLES[example](seed))
        for name, result in summary["results"].items():
            found[name].append((result["mean"], result["same_rows"]["linear"], summary["settles"]))
    for name, figures in found.items():
        accuracy, linear, settles = np.mean(figures, axis=0)
        row(
            example, name, score_text("accuracy", accuracy), score_text("accuracy", linear), f"{settles:,.0f}"
        )
