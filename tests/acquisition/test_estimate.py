"""The measured noise, the estimate of the bench's state and its controller, each by itself."""

import numpy as np
import pytest

from labelm.acquisition.averaging import measured_noise, noise_text, with_averaging
from labelm.acquisition.controller import Controller, steps_to_next_reference
from labelm.acquisition.drift import DriftMeter
from labelm.acquisition.drift_steps import choose_drift_steps, drift_settings
from labelm.acquisition.references import SHORTEST_STRETCH, Reference, open_settings
from labelm.acquisition.state import Estimator
from labelm.acquisition.tracker import Motion, Tracker
from labelm.config import BenchConfig, load_bench
from labelm.optics import Held, Settings
from labelm.optics.noise import Noise
from labelm.session import Detector

BENCH = BenchConfig()
MODEL = BENCH.expected
DRIFT_STEPS = drift_settings(choose_drift_steps(MODEL, Detector.PHOTODIODES))
METER = DriftMeter(MODEL, DRIFT_STEPS, MODEL.read(Settings.of(DRIFT_STEPS)))
QUIET = Noise(1e-3, 1e-5)


def noisy(rng, shares, noise):
    draws = rng.standard_normal((2, *np.shape(shares)))
    return shares * (1 + noise.relative * draws[0]) + noise.floor * draws[1]


def states(drifts, noise=QUIET, seed=0):
    """Returns the estimate after each of some references, 100 steps apart, of a bench with these drifts."""
    rng = np.random.default_rng(seed)
    estimator = Estimator(noise, METER, BENCH.faults.drift_db)
    settings = Settings.of(open_settings((1, 2)) + DRIFT_STEPS)
    found = [None]
    for number, drift in enumerate(drifts):
        light = noisy(rng, MODEL.moved(drift).read(settings), noise)
        reference = Reference(
            number=number,
            step=100 * number,
            settle=100 * number,
            time_s=52.0 * number,
            detector=Detector.PHOTODIODES,
            sitting=0,
            dark=np.zeros(2),
            light=light,
            rf_db=0.0,
            held=Held(),
            readings=1,
            follows_a_pause=False,
        )
        found.append(estimator.after(found[-1], reference, found[-1]))
    return found[1:]


def test_the_three_kinds_of_noise_are_told_apart():
    rng = np.random.default_rng(0)
    truth = Noise(0.01, 1e-3, upload=0.005)
    levels = np.repeat([0.0, 0.3, 0.6], 100)[:, None]
    uploaded = levels * (1 + truth.upload * rng.standard_normal(levels.shape))
    readings = noisy(rng, np.repeat(uploaded[None], 8, axis=0), truth)
    means = readings.mean(axis=0)
    found = measured_noise(means, readings.std(axis=0, ddof=1), 8, [means[100:200], means[200:]])
    assert (found.relative, found.floor, found.upload) == pytest.approx((0.01, 1e-3, 0.005), rel=0.2)


def test_a_fault_among_the_repeats_does_not_pass_for_noise():
    shares = np.array([[0.0], [0.5], [0.5], [0.5], [0.3], [0.3], [0.27]])
    found = measured_noise(shares, 1e-3 * shares + 1e-5, 8, [shares[1:4], shares[4:]])
    assert found.upload < 0.002


@pytest.mark.parametrize(
    ("noise", "readings", "limit"),
    [
        (QUIET, 1, "quiet enough"),
        (Noise(0.01, 1e-5), 12, "quiet enough"),
        (Noise(0.03, 1e-5), 25, "integrate for longer"),
        (Noise(1e-3, 2e-3), 25, "more light, a lower range"),
        (Noise(0.01, 1e-5, upload=0.025), 1, "from upload to upload"),
    ],
)
def test_readings_are_averaged_where_that_pays_and_the_limit_is_named(noise, readings, limit):
    averaged = with_averaging(noise, BENCH, integration_s=0.02)
    assert averaged.readings == readings
    assert limit in noise_text(averaged)


def test_a_shorter_wait_does_not_cut_the_averaging():
    quick = load_bench(None, {"input_filter.settle_ms": 57, "readout_filter.settle_ms": 57}).bench
    assert with_averaging(Noise(0.01, 1e-5), quick, integration_s=0.04).readings == 12


def test_a_tracker_foresees_a_trend_better_than_its_last_measurement():
    rng = np.random.default_rng(0)
    noise = np.eye(1) * 0.01**2
    tracker = Tracker.start(Motion(np.eye(1) * 1e-8, np.zeros((1, 1))), np.zeros(1), noise)
    misses = []
    for step in range(100, 10_000, 100):
        predicted = tracker.later(100)
        misses.append(predicted.value[0] - 2e-4 * step)
        tracker = predicted.updated(2e-4 * step + 0.01 * rng.standard_normal(1), noise)
    assert np.sqrt(np.mean(np.square(misses[10:]))) < 0.6 * np.hypot(0.01, 0.02)


def test_a_tracker_that_has_long_seen_a_still_bench_follows_one_that_begins_to_move():
    rng = np.random.default_rng(0)
    noise = np.eye(1) * 0.01**2
    tracker = Tracker.start(Motion(np.eye(1) * 1e-8, np.zeros((1, 1))), np.zeros(1), noise)
    for truth in [0.0] * 1000 + [0.02, 0.04, 0.06, 0.08, 0.1]:
        tracker = tracker.later(100).updated(truth + 0.01 * rng.standard_normal(1), noise)
    assert tracker.value[0] == pytest.approx(0.1, abs=0.03)


@pytest.mark.parametrize("noise", [QUIET, Noise(0.03, 1e-3)], ids=["quiet", "noisy"])
def test_noise_alone_raises_no_alarm(noise):
    assert not any(state.jump for state in states(np.zeros((150, 4)), noise))


@pytest.mark.parametrize("jump", np.diag([0.2, 0.2, 0.15, 2.0]).tolist(), ids=str)
def test_a_jump_is_seen_at_once_and_with_its_size(jump):
    found = states([np.zeros(4)] * 5 + [jump] * 2)
    assert [bool(state.jump) for state in found] == [False] * 5 + [True, False]
    assert found[-1].drift == pytest.approx(jump, abs=0.03, rel=0.05)


def test_a_still_bench_is_left_alone_and_a_moving_one_is_brought_back():
    controller = Controller(METER, BENCH.rf, can_trim=True, can_turn=True)
    still = states(np.zeros((8, 4)))[-1]
    assert controller.correction(still, np.zeros(4)) == Held()
    assert steps_to_next_reference(still, METER, BENCH.faults.drift_db, 300) == 300

    moving = states(np.outer(range(8), [0.02, 0.02, 0.01, 0]))[-1]
    held = controller.correction(moving, np.zeros(4))
    assert (held.trim_db, held.turn_rad) == pytest.approx((-0.14, -0.07), abs=0.021)
    assert SHORTEST_STRETCH <= steps_to_next_reference(moving, METER, BENCH.faults.drift_db, 300) < 300
