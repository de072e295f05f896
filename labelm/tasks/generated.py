"""The generated tasks: a nonlinear channel, and two series."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from labelm.arrays import Floats
from labelm.tasks.task import Task

SYMBOLS = np.array([-3.0, -1.0, 1.0, 3.0])
# The channel mixes each symbol with this many later and earlier ones.
AHEAD = 2
BEHIND = 7
# The weights of d(n+2) … d(n−7).
CHANNEL = np.array([0.08, -0.12, 1, 0.18, -0.1, 0.091, -0.05, 0.04, 0.03, 0.01])
# Mackey-Glass, with the usual constants, at which it is mildly chaotic.
_DELAY = 17
_GAIN = 0.2
_DECAY = 0.1
_STEPS_PER_UNIT = 10  # a step is a hundredth of the decay time
_SAMPLE_UNITS = 3  # a window of ten then spans more than one delay
_TRANSIENT_UNITS = 1200  # some tens of cycles, to forget the constant past

# NARMA10.
_ORDER = 10
_WARM_UP = 200  # steps, to forget the start at zero
# With the input at its mean, the equation has an unstable fixed point near 1.05, and runs away above it.
_RUNAWAY = 1.5
_STEPS_BACK = 5 * _ORDER  # beyond the memory of the inputs that led there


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


def mackey_glass(length: int, rng: np.random.Generator) -> Floats:
    """Returns x every 3 units of time, from a random past.

    dx/dt = 0.2 x(t−17) / (1 + x(t−17)¹⁰) − 0.1 x
    """
    from scipy.signal import lfilter  # noqa: PLC0415 (too slow for `plan`)

    delay = _DELAY * _STEPS_PER_UNIT
    x = np.empty((_TRANSIENT_UNITS + length * _SAMPLE_UNITS) * _STEPS_PER_UNIT + 2 * delay)
    x[: delay + 1] = rng.uniform(0.5, 1.3)
    kept = np.exp(-_DECAY / _STEPS_PER_UNIT)
    # The drive is known a whole delay ahead, and the rest is linear, so that many steps are one filter.
    for now in range(delay, len(x) - delay, delay):
        past = x[now - delay : now + 1]
        drive = _GAIN * past / (1 + past**10)
        pushes = (kept * drive[:-1] + drive[1:]) / (2 * _STEPS_PER_UNIT)
        x[now + 1 : now + delay + 1] = lfilter([1], [1, -kept], pushes, zi=[kept * x[now]])[0]
    return x[_TRANSIENT_UNITS * _STEPS_PER_UNIT :: _SAMPLE_UNITS * _STEPS_PER_UNIT][:length]


def narma10(length: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Returns the input u, uniform in [0, 0.5], and the output y.

    y(t+1) = 0.3 y(t) + 0.05 y(t) Σ y(t−9…t) + 1.5 u(t−9) u(t) + 0.1

    Now and then the equation runs away. The inputs that led there are then drawn again.
    """
    u = rng.uniform(0, 0.5, _ORDER - 1).tolist()
    y = [0.0] * _ORDER
    back = 0
    while len(u) < _WARM_UP + length:
        u.append(rng.uniform(0, 0.5))
        y.append(0.3 * y[-1] + 0.05 * y[-1] * sum(y[-_ORDER:]) + 1.5 * u[-_ORDER] * u[-1] + 0.1)
        if y[-1] > _RUNAWAY:
            back += _STEPS_BACK  # further each time, in case the cause lay earlier
            keep = max(_ORDER, len(y) - back)
            del y[keep:]
            del u[keep - 1 :]
    return np.array(u[_WARM_UP:]), np.array(y[_WARM_UP:-1])
