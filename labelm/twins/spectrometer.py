"""What a simulated spectrum analyser draws for the lines that reach it."""

import math
from functools import lru_cache

import numpy as np

from labelm.arrays import Floats
from labelm.optics import WIDTH_PER_SIGMA
from labelm.twins.light import Light

SAMPLES_PER_RESOLUTION = 5  # as an AQ6370 chooses by itself
_WINGS = 0.01  # an estimate of stray light: it puts a line 40 dB down at five resolutions


def trace_w(light: Light, frequency_thz: Floats, resolution_ghz: float, rng: np.random.Generator) -> Floats:
    """Returns the watts that the analyser shows at these frequencies of its own scale."""
    model = light.model
    lines_ghz, power = light.spectrum()
    power = power * (1 + model.noise_relative * rng.standard_normal(len(power)))
    warmer_k = light.room.warmer_k(light.room_time_s())
    shown_ghz = lines_ghz + model.spectrometer_offset_ghz + model.spectrometer_ghz_per_k * warmer_k
    wings = _WINGS if model.spectrometer_floor else 0.0
    shapes = _line_shapes(frequency_thz.tobytes(), shown_ghz.tobytes(), resolution_ghz, wings)
    floor = model.spectrometer_floor + model.noise_floor * rng.standard_normal(len(frequency_thz))
    # On its log scale, an analyser shows nothing below zero.
    return np.asarray(light.open_w * np.maximum(shapes @ power + floor, 0))


@lru_cache(maxsize=2)
def _line_shapes(frequency_thz: bytes, lines_ghz: bytes, resolution_ghz: float, wings: float) -> Floats:
    """Returns samples × lines: a Gaussian with Lorentzian wings, of height 1. Bytes can be a cache's key."""
    widths = (1000 * np.frombuffer(frequency_thz)[:, None] - np.frombuffer(lines_ghz)) / resolution_ghz
    gaussian = np.exp(-np.minimum((WIDTH_PER_SIGMA * widths) ** 2 / 2, 100))  # exp is slow to underflow
    return np.asarray((1 - wings) * gaussian + wings / (1 + 4 * widths**2))


def even_samples(start_thz: float, stop_thz: float, resolution_ghz: float) -> Floats:
    """Returns the frequencies at which a sweep samples."""
    steps = math.ceil(1000 * (stop_thz - start_thz) / resolution_ghz * SAMPLES_PER_RESOLUTION)
    return np.linspace(start_thz, stop_thz, steps + 1)
