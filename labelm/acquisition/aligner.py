"""Reading the depths, θ and the light over and over, while somebody turns the knobs."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np
from numpy.typing import ArrayLike

from labelm.acquisition.averaging import without_a_spike
from labelm.acquisition.checks import LightChecks
from labelm.acquisition.detectors import Detectors
from labelm.acquisition.runner import Runner
from labelm.arrays import Floats
from labelm.optics import OPEN, SPAN, Filter, Held, Setting
from labelm.optics.moments import QUARTER_TURN, Depths, Gauge, offset_from_the_slots, readout_exponent
from labelm.session import Detector

_ERROR = 0.003  # of a reading, in each `_PATIENCE_S`: a depth is then good to a few per cent
_PATIENCE_S = 0.25  # half a usual settle. A reading that takes longer may be less exact
_FEWEST = 5  # fewer readings may agree by chance
_LONGEST_S = 2.0  # only the dimmest readings of a coarse converter need this long
_DIM = 0.01  # of the light: one line under a parabola, and no reading needs to be finer than that
_STEADY = 0.1  # the light may change by this share while the filters are gauged
_OTHER_LIGHT = 10.0  # after a change by this factor, the light has gone or the gain is another
_FLAT = 0.8  # beyond this value, a sine or cosine is too flat to give its angle
_JUMP = 0.3  # a hand does not change one by this much between two readings


class Number(StrEnum):
    """What can be held."""

    M1 = "m1"
    M2 = "m2"
    THETA = "theta"
    LIGHT = "light"


@dataclass(frozen=True)
class Alignment:
    """The bench as it is now."""

    light: float
    """The reading with both filters open, less the dark level."""
    depths: Depths | None = None
    """None while there is no steady light that follows the readout filter."""


class Aligner:
    """Reads one port. `take` returns the raw readings of some settings, as settings × photodiodes."""

    def __init__(self, runner: Runner, take: Callable[[list[Setting]], Floats], port: int) -> None:
        self._runner = runner
        self._take = take
        self._port = port
        self._dark = 0.0
        self._light = 0.0
        self._is_held = False

    def follow(self, held: Number | None) -> Iterator[Alignment]:
        """Yields without end: all the numbers in every six settles, or the held one at every reading."""
        model = self._runner.config.expected.parameters
        depths = Depths(model.m1, model.m2)
        while True:
            self._light = self._mean(Setting(OPEN, Filter.passing(self._port)))  # sets the dark's precision
            self._dark = self._mean(LightChecks.dark)
            self._light -= self._dark
            self._is_held = held is Number.LIGHT
            while self._is_held:
                yield Alignment(self._read(OPEN, 1.0))
            gauge = self._gauge()
            light = self._read(OPEN, 1.0)
            if abs(light - self._light) > _STEADY * abs(light):
                gauge = None
            while gauge and 1 / _OTHER_LIGHT < light / self._light < _OTHER_LIGHT:
                depths = gauge.depths(self._read, light, depths)
                yield Alignment(light, depths)
                if held and (held is not Number.THETA or depths.theta_rad is not None):
                    yield from (Alignment(light, each) for each in self._holding(held, gauge, light, depths))
                self._is_held = False
                light = self._read(OPEN, 1.0)
            yield Alignment(light)

    def _gauge(self) -> Gauge | None:
        """Puts both filters on the laser's lines, and measures what they do."""
        runner = self._runner
        exponent = readout_exponent(self._read, self._light)
        if exponent is None:
            return None
        offset_ghz = offset_from_the_slots(self._read, runner.config.rf.frequency_ghz)
        runner.adjust(Held(follow_ghz=runner.held.follow_ghz + offset_ghz))
        if runner.analyser and Detectors(runner.config).for_light is Detector.ANALYSER:
            checks = LightChecks(runner.config, runner.config.expected, Detector.ANALYSER)
            checks.number_the_lines(runner.analyser, self._light, self._take)
        gauge = Gauge.measured(self._read, self._light, exponent)
        return gauge if gauge.ramp_passes > 0 and abs(gauge.centre) < SPAN / 2 else None

    def _holding(self, held: Number, gauge: Gauge, light: float, start: Depths) -> Iterator[Depths]:
        """Keeps the filters as they are. The light and the other numbers are taken to stay as they were."""
        if held is Number.THETA:
            yield from self._holding_theta(gauge, light, start)
        elif held is Number.M1:
            at_start = gauge.first_depth(self._read, light, start)
            scale = start.m1 / at_start if min(start.m1, at_start) > 1 else 1.0  # the input filter's error
            self._is_held = True
            while True:
                yield replace(start, m1=scale * gauge.first_depth(self._read, light, start))
        else:
            line = gauge.strongest_line(start.m1)
            line_light = gauge.line_light(self._read, line)
            most_m2 = max(start.m2, self._runner.config.model.m2) + 1  # room for the knob to be turned up
            self._is_held = True
            while line_light:
                yield replace(start, m2=gauge.second_depth(self._read, line, line_light, most_m2))

    def _holding_theta(self, gauge: Gauge, light: float, start: Depths) -> Iterator[Depths]:
        """Reads the cosine of θ, or of θ and a quarter turn: whichever is steep. To change takes a settle."""
        theta_rad = start.theta_rad or 0.0
        cosines = {turn: math.cos(theta_rad + turn) for turn in (0.0, QUARTER_TURN)}
        turn, other = sorted(cosines, key=lambda each: abs(cosines[each]))
        self._is_held = True
        while True:
            joint = gauge.joint(self._read, light, start, turn)
            cosine = (joint - start.m1**2 - start.m2**2) / (2 * start.m1 * start.m2)
            has_jumped = abs(cosine - cosines[turn]) > _JUMP
            cosines[turn] = cosine
            cosines[other] = math.copysign(math.sqrt(max(1 - cosine**2, 1e-6)), cosines[other])
            yield replace(start, theta_rad=math.atan2(-cosines[QUARTER_TURN], cosines[0.0]))
            if has_jumped or abs(cosine) > _FLAT:
                turn, other = other, turn

    def _read(self, first: Filter, transmission: ArrayLike) -> float:
        return self._mean(Setting(first, Filter.passing(self._port, transmission))) - self._dark

    def _mean(self, setting: Setting) -> float:
        """Averages for as long as that is worth the wait. A held number, or an analyser, gets one reading."""
        place = self._runner.config.read_ports.index(self._port)
        readings = [self._take([setting])[0, [place]]]
        start_s = self._runner.time_s
        while self._runner.config.has_photodiodes and not self._is_held:
            readings.append(self._take([setting])[0, [place]])
            taken_s = self._runner.time_s - start_s
            size = max(abs(np.mean(readings) - self._dark), _DIM * abs(self._light))
            error = np.std(readings, ddof=1) / math.sqrt(len(readings))
            is_fine = len(readings) >= _FEWEST and error <= _ERROR * size * max(taken_s / _PATIENCE_S, 1)
            if is_fine or taken_s > _LONGEST_S:
                break
        return float(np.mean(without_a_spike(readings)))
