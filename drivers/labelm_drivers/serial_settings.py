"""How a serial line is set. The instrument's end must be set alike."""

from dataclasses import dataclass
from typing import Literal, get_args

from labelm_drivers import options

Parity = Literal["none", "even", "odd"]
FlowControl = Literal["none", "xon-xoff", "rts-cts", "dtr-dsr"]


@dataclass(frozen=True)
class SerialSettings:
    """The settings of a serial line, checked. It always has one stop bit."""

    baud_rate: int
    parity: Parity
    flow_control: FlowControl
    data_bits: int

    def __post_init__(self) -> None:
        options.within("baud_rate", self.baud_rate, 50, 4_000_000)
        options.one_of("parity", self.parity, get_args(Parity))
        options.one_of("flow_control", self.flow_control, get_args(FlowControl))
        options.one_of("data_bits", self.data_bits, (7, 8))

    def __str__(self) -> str:
        frame = f"{self.data_bits}{self.parity[0].upper()}1"
        return f"{self.baud_rate} baud, {frame}, flow control {self.flow_control}"
