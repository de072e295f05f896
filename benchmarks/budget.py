"""`tune --budget` on generated tables, beside a list of machines that were picked by hand.

python benchmarks/budget.py [--tables NAME,NAME]

Each machine is trained in full on the table's training rows, and scored on the twins with 4,000 fresh rows
from the same generator, so that the luck of a few test rows does not decide. The tuned config is then run
in an ordinary room, for its bench time.
"""

import json
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from common import arguments, row, run
from sklearn import datasets

from labelm.config import Config, load_config, override
from labelm.errors import InputError
from labelm.learning import Repartitions
from labelm.lifecycle import plan_config
from labelm.machine import Machine, Problem, evaluate, scores_of
from labelm.studies.budget import seconds_of
from labelm.studies.tune import tune
from labelm.studies.twin_layer import twin_simulation
from labelm.tables import load_task
from labelm.wording import duration_text, score_text

FRESH_ROWS = 4000


def clusters(rows: int, features: int, classes: int, separation: float) -> tuple[np.ndarray, np.ndarray]:
    return datasets.make_classification(
        rows, features, n_informative=8, n_classes=classes, class_sep=separation, random_state=classes
    )


def two_targets(rows: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(5)
    angles = rng.uniform(0, 2, (rows, 4)).cumsum(axis=1)
    tip = np.column_stack([np.cos(angles).sum(axis=1), np.sin(angles).sum(axis=1)])
    return np.diff(angles, prepend=0), tip + rng.normal(0, 0.05, tip.shape)


def peaks(rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns spectra of two overlapping peaks, and the distance between those."""
    rng = np.random.default_rng(6)
    centres = np.sort(rng.uniform(3, 13, (rows, 2)))
    spectra = np.exp(-((np.arange(16) - centres[..., None]) ** 2) / 6).sum(axis=1)
    return spectra + rng.normal(0, 0.05, spectra.shape), np.diff(centres)[:, 0]


TABLES = {  # the rows, the budget and the generator
    "six classes": (1500, "1h", lambda rows: clusters(rows, 12, 6, 1.6)),
    "rings": (
        900,
        "20min",
        lambda rows: datasets.make_gaussian_quantiles(n_samples=rows, n_features=5, random_state=1),
    ),
    "wide": (2000, "40min", lambda rows: clusters(rows, 40, 4, 2.0)),
    "Friedman": (1200, "30min", lambda rows: datasets.make_friedman1(rows, 8, noise=0.5, random_state=2)),
    "peaks": (1000, "45min", peaks),
    "ten classes": (3000, "30min", lambda rows: clusters(rows, 20, 10, 2.2)),
    "impedance": (700, "25min", lambda rows: datasets.make_friedman2(rows, noise=40, random_state=3)),
    "arm": (800, "1h", two_targets),
}


def by_hand(config: Config, seconds: float) -> Iterator[tuple[str, Config]]:
    """Yields each kind of machine with the most masks that fit, and with fewer."""
    trained = {"encoding.method": "trained", "readout.modes": "optical"}
    probes = {"training.acquire": "probe", "readout.modes": "optical"}
    kinds = {
        "paper": probes | {"training.rule": "auto", "encoding.repeat": 2, "encoding.scale": "amplitude"},
        "random": probes | {"encoding.method": "random", "training.rule": "auto"},
        "trained": trained,
        "trained, digital": trained | {"readout.modes": "digital", "readout.nodes": 16},
    }
    outputs = Problem.of(config, load_task(config.task, config.seed), 1).goal.outputs
    for settles in range(1, min(outputs, 4)):
        kinds[f"trained, {settles} settles"] = trained | {"readout.settles": settles}
    for name, settings in kinds.items():
        fitting = []
        for masks in (1, 2, 3, 4, 5, 7, 10, 16):
            try:
                machine = override(config, settings | {"encoding.masks": masks})
                if plan_config(machine).cost.longest_seconds > seconds:
                    break
            except InputError:
                break
            fitting.append((f"{name} × {masks}", machine))
        yield from fitting[::-3][:2]


def fresh_score(config: Config, with_fresh_rows: Path) -> float:
    """Returns the score on every row that the config does not train on."""
    task = load_task(config.task, config.seed)
    known = Problem.of(config, task, 1)
    longer = load_task(config.task.model_copy(update={"file": with_fresh_rows}), config.seed)
    is_training = np.pad(known.repartitions.is_training, [(0, 0), (0, FRESH_ROWS)])
    problem = Problem(longer, known.goal, Repartitions(is_training))
    return float(scores_of(problem, evaluate(Machine.of(config), problem, twin_simulation(config)))[0])


def compare(name: str, folder: Path) -> None:
    rows, budget, generate = TABLES[name]
    x, y = generate(rows + FRESH_ROWS)
    table = np.column_stack([x, y])
    targets = [f"y{n}" for n in range(table.shape[1] - x.shape[1])]
    header = ",".join([*(f"x{n}" for n in range(x.shape[1])), *targets])
    np.savetxt(folder / "table.csv", table[:rows], "%.6g", ",", header=header, comments="")
    np.savetxt(folder / "longer.csv", table, "%.6g", ",", header=header, comments="")
    kind = "classification" if y.dtype.kind == "i" else "regression"
    path = folder / "table.yaml"
    task = {"file": "table.csv", "kind": kind, "target": targets}
    path.write_text(json.dumps({"task": task, "training": {"repartitions": 1, "split": "random"}}))

    start = time.process_time()
    tuning = tune(path, folder / "tuned.yaml", budget_s=seconds_of(budget))
    cpu_s = time.process_time() - start
    tuned = load_config(folder / "tuned.yaml")
    in_a_room = run(plan_config(override(tuned, {"model.room": "ordinary"})))
    metric = next(iter(tuning.tuned.results.values())).metric
    scores = {
        words: fresh_score(machine, folder / "longer.csv")
        for words, machine in by_hand(load_config(path), seconds_of(budget))
    }
    best = (max if metric == "accuracy" else min)(scores, key=scores.get)
    row(
        name,
        budget,
        tuning.choices[0].machine,
        score_text(metric, fresh_score(tuned, folder / "longer.csv")),
        f"{score_text(metric, scores[best])}: {best}",
        duration_text(in_a_room["bench_seconds"]),
        f"{cpu_s:.0f} s",
    )
    print("  judged:", [(each.machine, round(each.score, 3)) for each in tuning.choices], tuning.changes)
    print("  by hand:", {words: round(score, 3) for words, score in scores.items()}, flush=True)


def main() -> None:
    options = arguments(__doc__, tables=",".join(TABLES))
    row("Table (SIMULATED)", "Budget", "Chosen", "Its score", "Best by hand", "Run in a room", "CPU time")
    for name in options.tables.split(","):
        with tempfile.TemporaryDirectory() as folder:
            compare(name, Path(folder))


if __name__ == "__main__":
    main()
