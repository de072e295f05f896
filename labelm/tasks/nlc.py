"""Nonlinear channel equalization: recover symbols sent through a noisy channel with memory."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from labelm.tasks.task import Task

SYMBOLS = np.array([-3.0, -1.0, 1.0, 3.0])
# The channel mixes each symbol with this many later and earlier ones.
AHEAD = 2
BEHIND = 7
# The weights of d(n+2) … d(n−7).
CHANNEL = np.array([0.08, -0.12, 1, 0.18, -0.1, 0.091, -0.05, 0.04, 0.03, 0.01])


def channel_equalization(symbols: int, snr_db: float | None, rng: np.random.Generator) -> Task:
    """Returns the task with the features u(n−7) … u(n+2) and the target d(n).

    The SNR refers to the mean power of the noiseless u.
    """
    memory = AHEAD + BEHIND
    sent = rng.choice(SYMBOLS, symbols + 2 * memory)
    linear = np.convolve(sent, CHANNEL, mode="valid")
    received = linear + 0.036 * linear**2 - 0.011 * linear**3
    if snr_db is not None:
        noise_power = np.mean(received**2) / 10 ** (snr_db / 10)
        received += rng.standard_normal(len(received)) * np.sqrt(noise_power)
    noise = "no noise" if snr_db is None else f"SNR {snr_db:g} dB"
    return Task(
        source=f"nonlinear channel equalization, generated, {noise}",
        kind="symbols",
        features=sliding_window_view(received, memory + 1).copy(),
        feature_names=tuple(f"u(n{lag:+d})" if lag else "u(n)" for lag in range(-BEHIND, AHEAD + 1)),
        target=sent[2 * BEHIND : 2 * BEHIND + symbols],
        target_name="d(n)",
    )
