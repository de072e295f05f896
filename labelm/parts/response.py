"""Measure what the readout filter does to optical weights: line losses by port, crosstalk, attenuation."""

import numpy as np
from scipy.special import ndtri

from labelm.acquisition import Bench
from labelm.arrays import Floats
from labelm.machine.encoding import Inputs
from labelm.optics import LINES, OPEN, WIDTH_PER_SIGMA, Filter, Notches, Setting
from labelm.optics.weights import Response
from labelm.parts.nodes import NodeReader

_LEVELS_DB = np.array([3.0, 10.0, 20.0])
_LOSS_SPREAD = 0.05  # a line's loss differs from port to port by about 0.2 dB, by the filters' data sheets


def brightest_rows(notches: Notches, hidden: Floats) -> list[int]:
    """Returns, for each notch filter, the row that best lights all the lines it passes."""
    share = hidden / np.maximum(hidden.max(axis=0), 1e-12)
    return [int(share[:, notches.step == step].min(axis=1).argmax()) for step in np.unique(notches.step)]


def measure_response(reader: NodeReader, bright: Inputs, name: str) -> Response | None:
    """Returns the filter's response, or None if a replay lacks the readings. `bright` is `brightest_rows`."""
    notches = reader.notches
    ports = notches.ports
    measurements = [
        [Setting(row[0], notches.filter(step, turn)) for turn in range(len(ports))]
        for step, row in enumerate(reader.input_filters(bright))
    ]
    measurements.append(
        [Setting(OPEN, Filter.passing(np.where(odd == LINES % 2, *ports[:2]))) for odd in (0, 1)]
    )
    measurements.append([Setting(OPEN, Filter.passing(ports[0], 10 ** (-db / 10))) for db in _LEVELS_DB])
    readings = reader.bench.measure(name, measurements, range(len(measurements)), partial=True)
    if not readings.taken.all():
        return None
    *turned, alternate, levels = (
        shares[: len(each)] for shares, each in zip(readings.shares, measurements, strict=True)
    )
    return _interpret(reader.bench, notches, turned, alternate, levels)


def _interpret(
    bench: Bench, notches: Notches, turned: list[Floats], alternate: Floats, levels: Floats
) -> Response:
    config = bench.config.bench
    by_turn = np.array(turned)  # notch filter × turn × photodiode
    usual = np.maximum(by_turn[notches.step, 0, notches.photodiode], 1e-12)
    photodiode = np.array([[0], [1]])
    ratio = by_turn[notches.step, (photodiode - notches.photodiode) % len(notches.ports), photodiode] / usual
    # The ratio of two readings is believed as far as it stands out of their noise.
    belief = _LOSS_SPREAD**2 / (_LOSS_SPREAD**2 + 2 * (bench.noise_in_light.sigma(usual) / usual) ** 2)
    gain = 1 + (np.clip(ratio, 0.5, 2) - 1) * belief

    # With every other line passed, a line keeps the field S from its own slot, and a blocked one gets 1 − S.
    # So the two complementary readings add up to S² + (1 − S)².
    own = (1 + np.sqrt(2 * np.clip(alternate[:, :2].sum() / 2, 0.55, 1) - 1)) / 2
    width_ghz = WIDTH_PER_SIGMA * config.rf.frequency_ghz / 2 / ndtri((1 + own) / 2)

    got_db = np.clip(-10 * np.log10(np.maximum(levels[:, 0], 1e-6)), 0.75 * _LEVELS_DB, 1.25 * _LEVELS_DB)
    return Response(
        gain=gain,
        crosstalk=config.grid(config.readout_filter).crosstalk(float(width_ghz)),
        set_db=np.array([0, *_LEVELS_DB, 2 * _LEVELS_DB[-1]]),
        got_db=np.array([0, *got_db, 2 * got_db[-1]]),
    )
