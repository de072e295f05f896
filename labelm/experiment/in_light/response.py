"""Measure what the readout filter does to optical weights: line losses by port, crosstalk, attenuation."""

import numpy as np
from scipy.special import ndtri

from labelm.acquisition import Station
from labelm.arrays import Floats
from labelm.experiment.hidden_layer import NodeReader
from labelm.machine.encoding import Inputs
from labelm.optics import BLOCKED, LINES, OPEN, SPAN, WIDTH_PER_SIGMA, Filter, Notches, Setting
from labelm.optics.setting import numbered
from labelm.optics.weights import Response

_LEVELS_DB = np.array([3.0, 10.0, 20.0])
_LOSS_SPREAD = 0.05  # a line's loss differs from port to port by about 0.2 dB, by the filters' data sheets
_MOST_UNEVEN = 4.0  # no analyser in working order is 6 dB off on one line
_STRAY_DOUBT = 0.5  # a notch's stray light is known only roughly, since no filter's edge is quite Gaussian


def brightest_rows(notches: Notches, hidden: Floats) -> list[int]:
    """Returns, for each notch filter, the row that best lights all the lines it passes."""
    share = hidden / np.maximum(hidden.max(axis=0), 1e-12)
    return [int(share[:, notches.step == step].min(axis=1).argmax()) for step in np.unique(notches.step)]


def measure_response(reader: NodeReader, bright: Inputs, name: str) -> Response | None:
    """Returns the filter's response, or None if a replay lacks the readings. `bright` is `brightest_rows`."""
    station = reader.station
    notches = reader.notches
    ports = notches.ports
    inputs = [row[0] for row in reader.input_filters(bright)]
    measurements = [
        [Setting(first, notches.filter(step, turn)) for turn in range(len(ports))]
        for step, first in enumerate(inputs)
    ]
    measurements.append(
        [Setting(OPEN, Filter.passing(np.where(odd == LINES % 2, *ports[:2]))) for odd in (0, 1)]
    )
    measurements.append([Setting(OPEN, Filter.passing(ports[0], 10 ** (-db / 10))) for db in _LEVELS_DB])
    spectra = None
    if station.config.bench.spectrometer:
        measurements[-1].append(Setting(OPEN, BLOCKED))
        spectra = _swept(station, inputs, name, first_row=len(measurements))
    readings = station.measure(name, measurements, range(len(measurements)), partial=True)
    if not readings.taken.all() or (spectra is not None and np.isnan(spectra).any()):
        return None
    *turned, alternate, levels = (
        shares[: len(each)] for shares, each in zip(readings.shares, measurements, strict=True)
    )

    crosstalk = _crosstalk(station, alternate)
    by_turn = np.array(turned)  # notch filter × turn × photodiode
    photodiode = np.arange(len(ports))[:, None]
    in_light = by_turn[notches.step, (photodiode - notches.photodiode) % len(ports), photodiode]
    if spectra is None:
        gain = _gain_over_a_photodiode(station, in_light, by_turn[notches.step, 0, notches.photodiode])
    else:
        gain = _gain_over_the_analyser(station, notches, in_light, spectra, crosstalk, leak=levels[-1, 0])
    dimmed = np.maximum(levels[: len(_LEVELS_DB), 0], 1e-6)
    got_db = np.clip(-10 * np.log10(dimmed), 0.75 * _LEVELS_DB, 1.25 * _LEVELS_DB)
    return Response(
        gain=gain,
        crosstalk=crosstalk,
        set_db=np.array([0, *_LEVELS_DB, 2 * _LEVELS_DB[-1]]),
        got_db=np.array([0, *got_db, 2 * got_db[-1]]),
    )


def _swept(station: Station, inputs: list[Filter], name: str, first_row: int) -> Floats:
    """Returns inputs × `LINES`, as the analyser sees them. Inputs that are alike share a sweep."""
    distinct, place = numbered(inputs)
    rows = range(first_row, first_row + len(distinct))
    notches = Notches(LINES, station.ports)
    spectra, _ = station.spectra(name, [[each] for each in distinct], notches, rows, partial=True)
    return spectra[place]


def _crosstalk(station: Station, alternate: Floats) -> Floats:
    """With every other line passed, a line keeps the field S from its own slot, and a blocked one gets 1 − S.

    So the two complementary readings add up to S² + (1 − S)².
    """
    config = station.config.bench
    own = (1 + np.sqrt(2 * np.clip(alternate[:, :2].sum() / 2, 0.55, 1) - 1)) / 2
    width_ghz = WIDTH_PER_SIGMA * config.rf.frequency_ghz / 2 / ndtri((1 + own) / 2)
    return config.grid(config.readout_filter).crosstalk(float(width_ghz))


def _gain_over_a_photodiode(station: Station, in_light: Floats, usual: Floats) -> Floats:
    """`in_light` is photodiodes × nodes, and `usual` what the hidden layer's own photodiode read."""
    usual = np.maximum(usual, 1e-12)
    variance = 2 * (station.noise_in_light.sigma(usual) / usual) ** 2
    return _believed(np.clip(in_light / usual, 0.5, 2), variance, _LOSS_SPREAD)


def _gain_over_the_analyser(
    station: Station, notches: Notches, in_light: Floats, spectra: Floats, crosstalk: Floats, leak: float
) -> Floats:
    """Returns each photodiode's reading of a line over the analyser's, but for a common factor.

    The output's constants take up that factor. A notch also passes some of its neighbours, and the share
    `leak` of all the light. The analyser sees neither, so both are taken off first.
    """
    slot = notches.nodes + SPAN
    spectrum = spectra[notches.step]
    passed = spectrum * crosstalk[slot] ** 2  # nodes × lines
    own = passed[np.arange(len(slot)), slot]
    stray = passed.sum(axis=1) - own + max(leak, 0.0) * spectrum.sum(axis=1)
    own = np.maximum(own, 1e-12)
    ratio = np.clip((in_light - stray) / own, 1 / _MOST_UNEVEN, _MOST_UNEVEN)
    noise = np.hypot(station.noise_in_light.sigma(own), station.noise.sigma(own))
    variance = (noise**2 + (_STRAY_DOUBT * stray) ** 2) / own**2
    # Two instruments differ by more than two ports do. The lines that were read well show by how much.
    certainty = np.broadcast_to(1 / (variance + _LOSS_SPREAD**2), ratio.shape)
    spread = float(np.sqrt(np.average((ratio - 1) ** 2, weights=certainty)))
    return _believed(ratio, variance, max(spread, _LOSS_SPREAD))


def _believed(ratio: Floats, variance: Floats, spread: float) -> Floats:
    """A ratio of two readings is believed as far as its usual `spread` stands out of their noise."""
    return 1 + (ratio - 1) * spread**2 / (spread**2 + variance)
