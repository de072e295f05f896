"""National Instruments cards, through NI-DAQmx."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from labelm_drivers import options
from labelm_drivers.causes import reported
from labelm_drivers.errors import InstrumentError
from labelm_drivers.interfaces import Identity, Photodiodes


class NiDaq(Photodiodes):
    """A multiplexed card leaks one channel into the next when it scans fast, hence the low default rate."""

    def __init__(
        self,
        *,
        channels: Sequence[str],
        range_v: float = 10.0,
        terminal: Literal["default", "rse", "nrse", "diff", "pseudo_diff"] = "default",
        sample_rate_hz: float = 5000.0,
        integration_s: float = 0.02,
        timeout_s: float = 5.0,
    ) -> None:
        options.distinct("channels", channels)
        if not all(re.fullmatch(r"/?[\w-]+/ai\d+", str(name), re.ASCII | re.IGNORECASE) for name in channels):
            raise ValueError(f"channels is {list(channels)}. Name each input, as in [Dev1/ai0, Dev1/ai1].")
        options.one_of("terminal", terminal, ("default", "rse", "nrse", "diff", "pseudo_diff"))
        self._channels = list(channels)
        self.channel_count = len(channels)
        self._name = ",".join(channels)
        self._terminal = terminal
        self._range_v = options.within("range_v", range_v, 0.01, 100)
        self._rate_hz = options.within("sample_rate_hz", sample_rate_hz, 1, 1e6)
        asked_s = options.within("integration_s", integration_s, 1e-5, 10)
        self._samples = max(2, round(asked_s * self._rate_hz))  # a finite acquisition takes two at least
        self._timeout_s = options.timeout(timeout_s)
        self.integration_s = self._samples / self._rate_hz
        self.full_scale = 0.99 * self._range_v  # an input clips near the rail, and raises no error
        self._task: Any = None

    def connect(self) -> Identity:
        self.close()
        try:
            with reported(self._name, "failed"):
                return self._create_task()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        # One statement, since another thread may cut in and close the task too.
        task, self._task = self._task, None
        with suppress(Exception):
            task.close()

    def settings(self) -> dict[str, object]:
        return {
            "channels": list(self._channels),
            "range_v": self._range_v,
            "terminal": self._terminal,
            "sample_rate_hz": self._rate_hz,
            "samples": self._samples,
        }

    def _create_task(self) -> Identity:
        import nidaqmx  # noqa: PLC0415 (optional)
        from nidaqmx.constants import AcquisitionType, TaskMode, TerminalConfiguration  # noqa: PLC0415 (optional)

        # A card runs one input task at a time, so this one holds every channel.
        self._task = task = nidaqmx.Task()
        task.ai_channels.add_ai_voltage_chan(
            self._name,
            terminal_config=TerminalConfiguration[self._terminal.upper()],
            min_val=-self._range_v,
            max_val=self._range_v,
        )
        task.timing.cfg_samp_clk_timing(
            self._rate_hz, sample_mode=AcquisitionType.FINITE, samps_per_chan=self._samples
        )
        task.control(TaskMode.TASK_COMMIT)  # reserves the card now, and makes each start quick
        device = task.devices[0]
        return Identity("NI", device.product_type, f"{device.serial_num:X}")

    def _acquire(self) -> NDArray[np.float64]:
        if self._task is None:
            raise InstrumentError(f"{self._name} is not connected. Call connect() first.")
        with reported(self._name, "failed"):
            try:
                self._task.start()
                values = self._task.read(
                    number_of_samples_per_channel=self._samples, timeout=self.integration_s + self._timeout_s
                )
            finally:
                self._task.stop()
            samples = np.array(values, dtype=np.float64, ndmin=2)  # one channel comes with no outer list
            if samples.shape != (self.channel_count, self._samples):
                raise ValueError(f"expected {self._samples} samples a channel, got the shape {samples.shape}")
        return self._average(samples)
