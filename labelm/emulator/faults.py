"""The faults that can be asked of the emulator, and how they are spelled on the command line."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Self

from labelm.errors import InputError
from labelm.optics import PARAMETERS


class Fault(StrEnum):
    """A way in which one exchange with an instrument can fail."""

    TIMEOUT = "timeout"
    LATE_REPLY = "late-reply"
    CUT_REPLY = "cut-reply"
    DROPPED_LINK = "dropped-link"
    HTTP_ERROR = "http-error"
    REFUSED_PROFILE = "refused-profile"
    OVERRANGE = "overrange"
    NON_FINITE = "non-finite"


LINK_FAULTS = (Fault.TIMEOUT, Fault.LATE_REPLY, Fault.CUT_REPLY, Fault.DROPPED_LINK)
_USUAL_SIZES = {"dimmed": 0.76, "rf-step": -0.3, "laser-hop": 2.0}
KNOBS = ("weak_axis", "theta_rad", "m1", "m2")
"""The keys of `twin` that can be turned while the emulator runs. Such a fault's size is the new value."""
LIGHT_FAULTS = ("laser-off", "rf-tripped", "fibre-pulled", *_USUAL_SIZES, *KNOBS)
_SPELLING = re.compile(
    r"(?P<kind>[a-z\d_-]+)(?:\s*=\s*(?P<size>[+-]?(?:\d{1,4}(?:\.\d*)?|\.\d+)))?"
    r"(?:@(?P<read>\d{1,12}))?(?:\+(?:(?P<reads>\d{1,12})|(?P<seconds>\d+\.?\d*)s))?"
)


@dataclass(frozen=True)
class Once:
    """Spoils the first exchange that it can, from the moment read number `from_read` is the next."""

    kind: Fault | str
    from_read: int = 1
    role: str | None = None
    """rf, input_filter, readout_filter, photodiodes or spectrometer. Default: any."""

    def __post_init__(self) -> None:
        Fault(self.kind)


@dataclass(frozen=True, eq=False)
class LightFault:
    """Begins with read number `from_read`, counted from 1, and lasts for `reads` or `seconds`.

    With neither, the laser or the fibre stays dark, and the RF stays off until it is switched on again.
    The fibre that is pulled is that of the last port in use.
    """

    kind: str
    from_read: int = 1
    reads: int | None = None
    seconds: float | None = None
    size: float | None = None
    """The share of the light that is left when dimmed, an RF step's dB, a hop's GHz, or a knob's value."""

    @property
    def strength(self) -> float:
        """Its `size`, or else the usual one for its kind."""
        return _USUAL_SIZES[self.kind] if self.size is None else self.size

    def __post_init__(self) -> None:
        if self.kind in KNOBS:
            knob = PARAMETERS[self.kind]
            if self.size is None or not knob.lowest <= self.size <= knob.highest:
                bounds = f"from {knob.lowest:g} to {knob.highest:g}"
                raise InputError(f"{self.kind} needs a value {bounds}, as in {self.kind}=0.3.")


@dataclass
class Faults:
    """Each exchange that has a reply fails with probability `rate`, in one of the `kinds` that it can."""

    rate: float = 0.0
    kinds: Collection[Fault | str] = tuple(Fault)
    seed: int = 0
    once: list[Once] = field(default_factory=list)
    """Each leaves the list when it strikes."""
    light: list[LightFault] = field(default_factory=list)
    """Each leaves the list when it is over. To remove one is to end it."""
    roles: Collection[str] | None = None
    """The instruments that `rate` applies to. Default: all."""

    @classmethod
    def parse(cls, texts: Iterable[str], rate: float = 0.0, seed: int = 0) -> Self:
        """Reads `KIND[=SIZE][@READ][+READS|+SECONDSs]`. With a rate, bare kinds choose what fails."""
        if not 0 <= rate <= 1:
            raise InputError(f"--fail-rate is {rate:g}. Give a share from 0 to 1, such as 0.05.")
        faults = cls(rate, seed=seed)
        kinds = []
        for text in texts:
            match = _SPELLING.fullmatch(text)
            if not match or match["kind"] not in (*Fault, *LIGHT_FAULTS):
                raise InputError(
                    f"--fault {text}: give one of {', '.join((*Fault, *LIGHT_FAULTS))}. "
                    "Add when and for how long as in timeout@200, laser-off@200+50 or laser-off@200+5s."
                )
            kind, size, read, reads, seconds = match.groups()
            if size and kind not in (*_USUAL_SIZES, *KNOBS):
                raise InputError(f"--fault {text}: {kind} has no size. Leave out the = part.")
            if kind in LIGHT_FAULTS:
                fault = LightFault(
                    kind,
                    from_read=int(read or 1),
                    reads=int(reads) if reads else None,
                    seconds=float(seconds) if seconds else None,
                    size=float(size) if size else None,
                )
                faults.light.append(fault)
            elif reads or seconds:
                raise InputError(f"--fault {text}: only a fault of the light lasts. Leave out the + part.")
            elif rate and not read:
                kinds.append(kind)
            else:
                faults.once.append(Once(kind, int(read or 1)))
        faults.kinds = kinds or faults.kinds
        return faults
