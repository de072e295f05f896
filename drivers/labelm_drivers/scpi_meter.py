"""Any SCPI meter as the photodiodes, given the questions to send."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from labelm_drivers import options
from labelm_drivers.interfaces import Identity, Photodiodes
from labelm_drivers.levels import LevelUnit, linear, linear_unit
from labelm_drivers.links import FlowControl, Link, Parity, VisaLink
from labelm_drivers.scpi import NUMBER, Scpi, ScpiInstrument


class ScpiMeter(ScpiInstrument, Photodiodes):
    """Each `query` must start a new measurement, and answer with `numbers` values, separated by commas."""

    def __init__(
        self,
        *,
        resource: str,
        query: str | Sequence[str],
        numbers: int = 1,
        unit: LevelUnit = "V",
        set_up: Sequence[str] = (),
        full_scale: float | None = None,
        integration_s: float = 0.02,
        timeout_s: float = 5.0,
        baud_rate: int = 9600,
        parity: Parity = "none",
        flow_control: FlowControl = "none",
        link: Link | None = None,
    ) -> None:
        self._queries = [query] if isinstance(query, str) else list(query)
        options.distinct("query", self._queries)
        for text in self._queries:
            if not _is_one_line(text) or text.count("?") != 1:
                raise ValueError(f"query is {text!r}. Give one line with one question, such as READ?.")
        for text in set_up:
            if not _is_one_line(text) or "?" in text:
                raise ValueError(f"set_up has {text!r}. Give commands of one line each, and no question.")
        options.one_of("numbers", numbers, (1, 2, 3, 4))
        self._numbers = numbers
        self.channel_count = len(self._queries) * numbers
        self._commands = list(set_up)
        self._read_in = unit
        self.unit = linear_unit("unit", unit)
        self.full_scale = math.inf if full_scale is None else float(linear(full_scale, unit))
        self.integration_s = options.within("integration_s", integration_s, 0, 600)
        options.visa_resource("resource", resource)
        link = link or VisaLink(resource, baud_rate, parity=parity, flow_control=flow_control)
        self._scpi = Scpi(link, timeout_s, self._set_up)

    def settings(self) -> dict[str, object]:
        """Returns the address, and all that is sent."""
        return {"resource": self._scpi.link.name, "query": self._queries, "set_up": self._commands}

    def _set_up(self, identity: Identity) -> None:
        if self._commands:
            self._scpi.write("*CLS", *self._commands)
            self._scpi.check_errors()

    def _acquire(self) -> NDArray[np.float64]:
        replies = [
            self._scpi.readings(each, self._numbers, NUMBER, self.integration_s) for each in self._queries
        ]
        return linear(np.ravel(replies), self._read_in)


def _is_one_line(text: str) -> bool:
    return bool(text.strip()) and text.isascii() and text.isprintable()
