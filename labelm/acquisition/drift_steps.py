"""The drift steps: the four steps of a reference that feel drift.

Modulators conserve power, so the open reading is blind to the RF. These steps are chosen not to be.
"""

import math
from dataclasses import replace

import numpy as np

from labelm.arrays import Floats
from labelm.optics import CAUSES, LINES, OPEN, Filter, Filters, Model, Setting
from labelm.session import Detector, layout

DRIFT_STEP_COUNT = len(CAUSES)

# A reading must keep its direction over this much, although Bessel functions turn back.
_WIDE_MOVE = {"pm2_db": 1.0, "theta_rad": 0.6, "laser_ghz": 2.0}
_RAMPS_RAD = (1.2, -1.2, 0.8, -0.8, 2.0, -2.0)  # steep enough to show the sign of the filter's phase


def choose_drift_steps(model: Model, detector: Detector, *, with_phase: bool = True) -> layout.Sentinel:
    """Returns the steps for this bench. Each splits its light by whether a line gains with one cause."""
    known = model.parameters
    gaining_with_m1 = model.slopes(lambda moved: moved.comb_power(LINES))[0] > 1e-6
    # PM2 spreads a line over about 2·m2 + 8 lines, so lines that far apart do not interfere.
    strongest = LINES[model.comb_power(LINES).argmax()]
    far_apart = (LINES - strongest) % math.ceil(2 * known.m2 + 8) == 0
    sign = -1 if known.input_filter.reversed_phase else 1
    ramp_rad = max(_RAMPS_RAD, key=lambda ramp: abs(math.sin(known.theta_rad + sign * ramp)))
    turned = np.exp(1j * ramp_rad * LINES) if with_phase else ~gaining_with_m1 * 1.0

    inputs = Filter.writing(np.array([gaining_with_m1 * 1.0, far_apart * 1.0, turned]))
    causes = ["pm2_db", "pm2_db", "theta_rad"]
    readouts = [_split_by_gain(model, each, cause) for each, cause in zip(inputs, causes, strict=True)]
    # The last step has a filter's edges on the lines, and so feels the laser.
    spacing_ghz = model.readout_grid.spacing_ghz
    if detector is Detector.ANALYSER:
        inputs.append(replace(Filter.passing(LINES % 2), shift_ghz=spacing_ghz / 2))
        readouts.append(_split_by_gain(model, inputs[-1], "laser_ghz"))
    else:
        inputs.append(OPEN)
        split = _split_by_gain(model, OPEN, "pm2_db")
        readouts.append(replace(split, shift_ghz=spacing_ghz / 4, window_ghz=spacing_ghz / 2))
    return layout.Sentinel(Filters.of(inputs), Filters.of(readouts))


def drift_settings(drift_steps: layout.Sentinel) -> list[Setting]:
    """Returns the settings of stored drift steps."""
    return list(map(Setting, drift_steps.input_filter.each(), drift_steps.readout_filter.each()))


def _split_by_gain(model: Model, input_filter: Filter, cause: str) -> Filter:
    def light(moved: Model) -> Floats:
        passed = moved.input_filter.passing(Filters.of([input_filter]))[0, 0]
        return np.asarray(moved.light(passed)[LINES - moved.lines[0]])

    move = _WIDE_MOVE[cause] * (np.array(CAUSES) == cause)
    gains = light(model.moved(move)) > light(model.moved(-move)) + 1e-6
    return Filter.passing(np.where(gains, *model.ports[:2]))
