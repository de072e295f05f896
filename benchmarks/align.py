"""The accuracy of `monitor --align` on other labs' benches, uncalibrated. All is SIMULATED.

--benches is a pattern or a range, as in benches.py. Each bench shows --refreshes results. The target is 5 %
in both depths and 0.15 rad in the size of θ, where two phase modulators act on all the light and there is no
amplifier. The truth is the bench's at that moment, with the room's drift. The exit status is 1 if such a
bench misses the target in the median.
"""

import sys
from itertools import islice

import numpy as np
from benches import BENCHES, chosen_benches
from common import arguments, row
from other_bench import using
from other_properties import OTHER_COMBS

from labelm.acquisition import Observer
from labelm.acquisition.mending import size_of
from labelm.config import load_bench
from labelm.lifecycle.inspection import inspecting

TARGET = np.array([0.05, 0.05, 0.15])


def errors_on(truth, seed: int, refreshes: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns the errors, as refreshes × (m1, m2, θ), and the settles that each refresh took."""
    config = load_bench(None, truth.told)
    errors = []
    settles = [0]
    with using(truth, seed) as made, inspecting(config, Observer(), dry_run=True) as inspection:
        with_depths = (now.depths for now in islice(inspection.align(1, None), 2 * refreshes) if now.depths)
        for depths in islice(with_depths, refreshes):
            drift = made[0].room.drift(made[0].clock.now_s(), True)
            m1 = truth.m1 * 10 ** (drift.pm1_db / 20)
            m2 = truth.m2 * 10 ** (drift.pm2_db / 20)
            theta_rad = size_of(truth.theta_rad + drift.theta_rad)
            off_rad = np.inf if depths.theta_rad is None else size_of(depths.theta_rad) - theta_rad
            errors.append([depths.m1 / m1 - 1, depths.m2 / m2 - 1, off_rad])
            settles.append(made[0].settles)
    return np.abs(errors), np.diff(settles)


def main() -> int:
    options = arguments(__doc__, benches=".", refreshes=5)
    row("Bench (simulated)", "In the target", "m1", "m2", "θ (rad)", "Refreshes within it", "Settles")
    groups: dict[bool, list[np.ndarray]] = {True: [], False: []}
    for name in chosen_benches(options.benches):
        truth = BENCHES[name]
        counts = not (truth.amplifier_saturation or truth.weak_axis or name in OTHER_COMBS)
        errors, settles = errors_on(truth, list(BENCHES).index(name), options.refreshes)
        groups[counts].append(errors)
        m1, m2, theta = np.median(errors, axis=0)
        within = f"{(errors <= TARGET).all(axis=1).sum()} of {len(errors)}"
        cost = f"{settles[0]}, then {settles[1:].max(initial=0)}"
        row(name, "yes" if counts else "no", f"{m1:.1%}", f"{m2:.1%}", f"{theta:.3f}", within, cost)

    print()
    row("Benches", "Count", "Worst median m1", "m2", "θ (rad)", "Refreshes within the target")
    for counts, group in groups.items():
        if group:
            m1, m2, theta = np.max([np.median(each, axis=0) for each in group], axis=0)
            within = (np.vstack(group) <= TARGET).all(axis=1)
            name = "in the target" if counts else "the others"
            row(
                name, len(group), f"{m1:.1%}", f"{m2:.1%}", f"{theta:.3f}", f"{within.sum()} of {len(within)}"
            )
    return int(any((np.median(each, axis=0) > TARGET).any() for each in groups[True]))


if __name__ == "__main__":
    sys.exit(main())
