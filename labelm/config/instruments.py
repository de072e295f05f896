"""The blocks of the bench's instruments: each one's driver, its settings, and the limits that protect it."""

from typing import Annotated, Any, Self

from pydantic import ConfigDict, Field, model_validator

from labelm.values import BadValueError, Number, Section, Whole
from labelm_drivers.members import is_member_name

SIMULATED = "simulated"
ABSENT = "none"
"""The driver of a readout filter or of photodiodes that the bench does not have."""
FURTHER = "instruments."
"""A further instrument's role is this and its name, which is also its key in the config."""
ROLES = ("rf", "input_filter", "readout_filter", "photodiodes", "spectrometer")
_LOWEST_GHZ = 11  # each line gets a whole number of 1 GHz rows, and a WaveShaper takes no fewer than 10
Port = Annotated[Whole, Field(ge=1, le=4)]


class InstrumentConfig(Section):
    """One instrument. Keys that are not listed here are the driver's options."""

    model_config = ConfigDict(extra="allow")

    driver: str = SIMULATED
    """A built-in driver, or your own as module:Class."""

    @property
    def options(self) -> dict[str, object]:
        """The keys that go to the driver."""
        return dict(self.model_extra or {})


class RFConfig(InstrumentConfig):
    """The RF generator, which drives both modulators."""

    frequency_ghz: Annotated[Number, Field(le=60, json_schema_extra={"minimum": _LOWEST_GHZ})] = 16.9686
    power_dbm: Annotated[Number, Field(ge=-150, le=40)] = -5.0
    max_power_dbm: Number | None = None
    """The highest level that the amplifiers and modulators take. Required on a real bench."""
    trim_db: Annotated[Number, Field(ge=0, le=3)] = 0.5
    """How far labelm may move the level to hold the comb. It never goes past max_power_dbm."""
    warm_up_s: Annotated[Number, Field(ge=0, le=86_400)] = 0.0
    """How long the RF is on before the first reading."""

    @model_validator(mode="after")
    def _lines_far_enough_apart(self) -> Self:
        if self.frequency_ghz < _LOWEST_GHZ:
            raise BadValueError(
                "frequency_ghz",
                f"is {self.frequency_ghz:g}, too low for the filters: the lines are that far apart, and "
                f"a WaveShaper sets no band under 10 GHz wide. Give {_LOWEST_GHZ} or more. Nothing was sent.",
            )
        return self

    @model_validator(mode="after")
    def _within_the_limit(self) -> Self:
        if self.driver != SIMULATED and self.max_power_dbm is None:
            raise BadValueError(
                "max_power_dbm", "is required on a real bench. Give the highest level your amplifiers take."
            )
        if self.driver != SIMULATED and "power_dbm" not in self.model_fields_set:
            raise BadValueError("power_dbm", "is required on a real bench. Give the generator's level.")
        if self.max_power_dbm is not None and self.power_dbm > self.max_power_dbm:
            raise BadValueError(
                "power_dbm",
                f"is {self.power_dbm:g}, above rf.max_power_dbm ({self.max_power_dbm:g}). "
                "Lower it. Nothing was sent.",
            )
        return self


class FilterConfig(InstrumentConfig):
    """A programmable filter."""

    settle_ms: Annotated[Number, Field(ge=0, le=60_000)] = 500.0
    """The wait between an upload and the reading."""
    offset_ghz: Annotated[Number, Field(ge=-50, le=50)] = 0.0
    """Added to every frequency that is sent to this filter."""
    max_input_dbm: Number = 13.0
    """The most power that the filter takes in one line. Check your unit's data sheet."""


class ReadoutFilterConfig(FilterConfig):
    """The filter that sends the hidden layer's lines to the photodiodes."""

    ports: Annotated[tuple[Port, ...], Field(min_length=1, max_length=4)] = (1, 2)
    """The ports that have a photodiode, in the order of photodiodes.channels."""

    @model_validator(mode="after")
    def _distinct_ports(self) -> Self:
        if len(set(self.ports)) < len(self.ports):
            raise BadValueError("ports", "names a port twice. Give each photodiode its own.")
        return self


class SpectrometerConfig(InstrumentConfig):
    """An optical spectrum analyser, which reads every node in one sweep."""

    port: Port | None = None
    """The readout filter's port that leads to it. Required if there is a readout filter."""
    sweep_s: Annotated[Number, Field(ge=0, le=600)] = 0.6
    """How long a sweep takes on the twin, and in plans until one was timed. The default is a guess."""


class FurtherConfig(InstrumentConfig):
    """A further instrument, such as a laser or an amplifier."""

    set_at_start: dict[str, Any] = Field(default_factory=dict)
    """Values that are set, in this order, before the first reading of each run and each resume."""

    @model_validator(mode="after")
    def _names_are_members(self) -> Self:
        for name in self.set_at_start:
            if not is_member_name(name):
                raise BadValueError(
                    "set_at_start", f"has {name!r}. Give the name of a setting of the driver."
                )
        return self
