"""The paper's procedure for Iris, as a student would script it: no checks, and no references."""

import numpy as np
from other_bench import POWER_DBM, OtherBench
from sklearn.linear_model import RidgeClassifierCV

from labelm_drivers import Profile

SETTLE_S = 0.5
NODES = np.arange(-15, 16)
REPEAT = 2  # the paper's d
PENALTIES = np.logspace(-10, 1, 23)


def hidden_layer(bench: OtherBench, features: np.ndarray, seed: int) -> np.ndarray:
    """Returns the volts of each node, rows × nodes. Of the bench, it uses only what a config is told."""
    told = bench.properties
    limits = bench.input_filter.limits
    from_laser_ghz = np.arange(limits.start_ghz, limits.stop_ghz) - 1000 * told.laser_thz
    line = np.floor(from_laser_ghz / told.frequency_ghz + 0.5)
    steps = -(-len(NODES) // len(told.ports))
    notches = []
    for step in range(steps):
        port = sum(port * (line == node) for port, node in zip(told.ports, NODES[step::steps], strict=False))
        notches.append(Profile(limits.start_ghz, np.where(port, 0.0, 60.0), port))

    scaled = (features - features.min(axis=0)) / np.ptp(features, axis=0)
    line_db = np.repeat(-10 * np.log10(0.001 + 0.999 * scaled), REPEAT, axis=1)
    lines = np.arange(line_db.shape[1]) - line_db.shape[1] // 2
    volts = np.empty((len(features), len(told.ports), steps))
    bench.rf.switch_on(told.frequency_ghz, POWER_DBM)
    for row in np.random.default_rng(seed).permutation(len(features)):  # or drift would tell the class
        attenuation_db = np.interp(line, lines, line_db[row].clip(0), left=0, right=0)
        bench.input_filter.load(Profile(limits.start_ghz, attenuation_db, np.ones(len(line), int)))
        for step, notch in enumerate(notches):
            bench.readout_filter.load(notch)
            bench.clock.sleep_until(bench.clock.now_s() + SETTLE_S)
            volts[row, :, step] = bench.photodiodes.read()
    bench.rf.switch_off()
    return volts.reshape(len(features), -1)[:, : len(NODES)]


def accuracy(nodes: np.ndarray, labels: np.ndarray, is_training: np.ndarray) -> float:
    """Returns the mean over repartitions. λ is chosen by leaving out each training row in turn."""
    scores = []
    for rows in is_training:
        ridge = RidgeClassifierCV(PENALTIES).fit(nodes[rows], labels[rows])
        scores.append(ridge.score(nodes[~rows], labels[~rows]))
    return float(np.mean(scores))
