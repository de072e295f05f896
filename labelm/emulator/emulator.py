"""The emulated instruments, started and stopped together."""

from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

from labelm.config import BenchConfig
from labelm.emulator import bench_file
from labelm.emulator.faults import Faults
from labelm.emulator.generator import Generator
from labelm.emulator.photodiodes import PHOTODIODE_DRIVERS, serve_visa
from labelm.emulator.servers import HOST, on_socket
from labelm.emulator.spectrometer import Analyser
from labelm.emulator.stage import Stage
from labelm.emulator.waveshaper import WaveShaperDevice
from labelm.errors import InputError
from labelm_drivers.interfaces import LIGHT_NM_THZ
from labelm_drivers.profile import BLOCKS_ABOVE_DB


class Emulator:
    """Serves the twins of `bench` inside a `with` block, whatever drivers `bench` itself names.

    `timeout_s` goes into the bench file, and a late reply takes `late_s`, by default 1.5 timeouts.
    `upload_s` is how long a WaveShaper takes over a profile. `photodiode_options` are added to that
    driver's block. `serial` puts the generator and the meter on pseudo-terminals. With `one_client`, each
    of their sockets hangs up on a second client. With `seconds_per_read`, the room's clock goes by the reads.
    """

    bench: dict[str, Any]
    """The bench file's content, once the emulator is listening."""

    def __init__(
        self,
        bench: BenchConfig,
        *,
        photodiodes: str = "keysight-daq",
        serial: bool = False,
        one_client: bool = False,
        faults: Faults | None = None,
        timeout_s: float = 1.0,
        late_s: float | None = None,
        upload_s: float = 0.0,
        photodiode_options: Mapping[str, object] | None = None,
        seed: int = 0,
        seconds_per_read: float | None = None,
    ) -> None:
        if photodiodes not in PHOTODIODE_DRIVERS:
            raise InputError(f"--photodiodes {photodiodes}: give one of {', '.join(PHOTODIODE_DRIVERS)}.")
        self._config = bench
        self._photodiodes = photodiodes
        self._serial = serial
        self._timeout_s = timeout_s
        self._upload_s = upload_s
        self._photodiode_options = dict(photodiode_options or {})
        self._stage = Stage(
            bench, faults or Faults(), late_s or 1.5 * timeout_s, seed, one_client, seconds_per_read
        )
        self._generator = Generator(self._stage)
        self._servers = ExitStack()
        self.twins = self._stage.twins
        self.rf_commands = self._generator.received
        """Every line that the generator was sent, in order."""

    def __enter__(self) -> Self:
        self._stage.stopping.clear()
        with ExitStack() as servers:
            self.bench = bench_file.describe(self._config, self._listen(servers))
            self._servers = servers.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._stage.stopping.set()
        self._servers.close()

    @property
    def faults(self) -> Faults:
        """The faults that are asked for. They may be changed or replaced at any time."""
        return self._stage.faults

    @faults.setter
    def faults(self, faults: Faults) -> None:
        with self._stage.lock:
            self._stage.faults = faults

    def cause(self, *texts: str) -> None:
        """Adds faults that are spelled as for `--fault`, such as "m2=0.7", from the next read on."""
        added = Faults.parse(texts)
        with self._stage.lock:
            self.faults.once += added.once
            self.faults.light += added.light

    @property
    def steps(self) -> int:
        """The reads so far, where those that average one setting count once."""
        return self._stage.steps

    def counts(self) -> dict[str, Any]:
        """Returns what the emulator has served so far, and whether its bench is in the safe state."""
        stage = self._stage
        light = self.twins.light
        with stage.lock:
            return {
                "exchanges": stage.exchanges,
                "reads": stage.reads,
                "sweeps": stage.sweeps,
                "early_reads": light.early_reads,
                "faults": dict(stage.struck),
                "rf_on": light.rf_on,
                "filters_blocked": all(
                    ((profile.port == 0) | (profile.attenuation_db > BLOCKS_ABOVE_DB)).all()
                    for profile in (light.input_filter.profile, light.readout_filter.profile)
                ),
            }

    def write_bench(self, path: Path | str) -> None:
        """Writes the bench file that points here. It replaces an emulator's bench file, and no other."""
        bench_file.write(Path(path), self.bench)

    def _listen(self, servers: ExitStack) -> dict[str, dict[str, object]]:
        stage = self._stage
        drivers: dict[str, dict[str, object]] = {
            "rf": {"driver": "scpi", "resource": serve_visa(self._generator, servers, self._serial)}
        }
        for role in self._config.filters:
            port = servers.enter_context(on_socket(WaveShaperDevice(stage, role, self._upload_s).serve))
            drivers[role] = {
                "driver": "waveshaper-http",
                "address": f"{HOST}:{port}",
                "timeout_s": round(self._timeout_s + self._upload_s, 6),
            }
        if self._config.has_photodiodes:
            count = len(self._config.readout_filter.ports)
            meter = PHOTODIODE_DRIVERS[self._photodiodes](stage, servers, count, self._serial)
            drivers["photodiodes"] = {"driver": self._photodiodes, **meter, **self._photodiode_options}
        if self._config.spectrometer:
            drivers["spectrometer"] = {
                "driver": "yokogawa-osa",
                "resource": serve_visa(Analyser(stage), servers),
                "wavelength_nm": round(LIGHT_NM_THZ / self._config.laser_thz),
            }
        for options in drivers.values():
            options.setdefault("timeout_s", self._timeout_s)
        return drivers
