"""The twins: simulated instruments behind the same interfaces as the real ones."""

import math

import numpy as np

from labelm.arrays import Floats
from labelm.clock import Clock
from labelm.config import BenchConfig, integration_s
from labelm.twins.light import Glass, Light
from labelm.twins.spectrometer import even_samples, trace_w
from labelm_drivers import (
    FilterLimits,
    Identity,
    Instrument,
    Photodiodes,
    Profile,
    RFGenerator,
    Spectrometer,
    WaveShaper,
)

_NO_LIMIT_DBM = 100.0  # above any level that a config takes
_NOISE_STREAM = 8  # the random stream of the photodiodes' noise
_TRACE_NOISE_STREAM = 10  # that of the analyser's


class _Twin(Instrument):
    simulated = True
    _model: str

    def connect(self) -> Identity:
        """Returns an identity that says that this is simulated."""
        return Identity("labelm", f"simulated {self._model}", serial="")

    def close(self) -> None:
        """Does nothing, since a twin holds no link."""


class TwinGenerator(_Twin, RFGenerator):
    """A simulated RF generator, which drives the modulators of a `Light`."""

    _model = "RF generator"

    def __init__(self, light: Light, max_power_dbm: float) -> None:
        super().__init__(max_power_dbm=max_power_dbm)
        self._light = light

    def is_on(self) -> bool:
        """Returns whether the RF is on."""
        return self._light.rf_on

    def settings(self) -> dict[str, object]:
        """Returns the frequency and the level that are set."""
        return {"frequency_ghz": self._light.rf_frequency_ghz, "power_dbm": self._light.rf_power_dbm}

    def _configure(self, frequency_ghz: float, power_dbm: float) -> None:
        self._light.rf_frequency_ghz = frequency_ghz
        self._light.rf_power_dbm = power_dbm

    def _change_level(self, frequency_ghz: float, power_dbm: float) -> None:
        self._light.rf_power_dbm = power_dbm

    def _set_output(self, on: bool) -> None:
        self._light.rf_on = on


class TwinWaveShaper(_Twin, WaveShaper):
    """A simulated WaveShaper, which loads its profiles into a `Glass`."""

    def __init__(self, glass: Glass, clock: Clock) -> None:
        self._model = f"WaveShaper {glass.limits.port_count}000"
        self._glass = glass
        self._clock = clock

    @property
    def limits(self) -> FilterLimits:
        """The unit's range of frequencies and its number of ports."""
        return self._glass.limits

    @property
    def profile(self) -> Profile:
        """The profile that is loaded now, over the whole range."""
        return self._glass.profile

    def _upload(self, profile: Profile) -> None:
        self._glass.load(profile, self._clock.now_s())


class TwinPhotodiodes(_Twin, Photodiodes):
    """Simulated photodiodes, with gains, dark levels, noise and saturation."""

    _model = "photodiodes"

    def __init__(self, light: Light, integration_s: float, rng: np.random.Generator) -> None:
        self.integration_s = integration_s
        self._light = light
        self._rng = rng
        model = light.model
        self.channel_count = len(light.ports)
        self._gains = np.array(model.gains[: self.channel_count])
        self._dark = np.array(model.dark[: self.channel_count])
        self._floor = model.noise_floor * light.loss

    def _acquire(self) -> Floats:
        light = self._light
        relative, floor = self._rng.standard_normal((2, self.channel_count))
        power = light.power() * (1 + light.model.noise_relative * relative) + self._floor * floor
        light.clock.sleep_until(light.clock.now_s() + self.integration_s)
        return np.asarray(np.minimum(self._gains * power + self._dark, light.model.saturation or math.inf))


class TwinSpectrometer(_Twin, Spectrometer):
    """A simulated spectrum analyser. It sees the light as it is when the sweep begins."""

    _model = "spectrum analyser"

    def __init__(self, light: Light, sweep_s: float, rng: np.random.Generator) -> None:
        self.resolution_ghz = light.model.spectrometer_resolution_ghz
        self.sweep_s = sweep_s
        self._light = light
        self._rng = rng

    def settings(self) -> dict[str, object]:
        """Returns the resolution."""
        return {"resolution_ghz": self.resolution_ghz}

    def watts_at(self, frequency_thz: Floats, resolution_ghz: float) -> Floats:
        """Returns a trace with any samples and resolution, and takes no time."""
        return trace_w(self._light, frequency_thz, resolution_ghz, self._rng)

    def _sweep(self, start_thz: float, stop_thz: float) -> tuple[Floats, Floats]:
        frequency_thz = even_samples(start_thz, stop_thz, self.resolution_ghz)
        watts = self.watts_at(frequency_thz, self.resolution_ghz)
        clock = self._light.clock
        clock.sleep_until(clock.now_s() + self.sweep_s)
        return frequency_thz, watts


class SimulatedBench:
    """The twins around one `Light`. `seed` fixes the parts; with the clock's time it seeds the noise."""

    def __init__(self, bench: BenchConfig, clock: Clock, seed: int = 0) -> None:
        self.light = Light(bench, clock, seed)
        limit_dbm = bench.rf.max_power_dbm
        self.rf = TwinGenerator(self.light, _NO_LIMIT_DBM if limit_dbm is None else limit_dbm)
        self.input_filter = TwinWaveShaper(self.light.input_filter, clock)
        self.readout_filter = TwinWaveShaper(self.light.readout_filter, clock)
        rng = np.random.default_rng([seed, _NOISE_STREAM, int(clock.now_s())])
        self.photodiodes = TwinPhotodiodes(self.light, integration_s(bench), rng)
        rng = np.random.default_rng([seed, _TRACE_NOISE_STREAM, int(clock.now_s())])
        sweep_s = bench.spectrometer.sweep_s if bench.spectrometer else 0.0
        self.spectrometer = TwinSpectrometer(self.light, sweep_s, rng)
