"""The bench's `model` and `twin` blocks: the optical parameters, and the twins' noise, ripple and room."""

from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Field, model_serializer, model_validator

from labelm.optics import MODULATORS, FilterParameters, Parameters
from labelm.optics.parameters import FILTERS, PERFECT
from labelm.values import NotNegative, Number, Ordinary, Section, Whole

PerPhotodiode = Annotated[tuple[Number, ...], Field(min_length=1, max_length=4)]
Positive = Annotated[Number, Field(gt=0)]
PerKelvin = Annotated[Number, Field(ge=-10, le=10)]
_IDEAL_FILTER = PERFECT.input_filter.model_dump() | {"insertion_loss_db": 0, "ripple_db": 0}
_IDEAL_PARTS = {
    "input_filter": _IDEAL_FILTER,
    "readout_filter": _IDEAL_FILTER,
    "gains": (1.0,) * 4,
    "dark": (0.0,) * 4,
    "saturation": None,
    "noise_relative": 0,
    "noise_floor": 0,
    "laser_drift": 0,
    "spectrometer_offset_ghz": 0,
    "spectrometer_floor": 0,
}


class FilterModel(FilterParameters):
    """A filter's optical parameters, and what only its twin has."""

    insertion_loss_db: Annotated[Number, Field(ge=0, le=100)] = 5.0
    ripple_db: Annotated[Number, Field(ge=0, le=10)] = 0.1
    """R.m.s. of the fixed loss ripple, which differs from port to port."""
    settle_ms: NotNegative | None = None
    """What the filter really needs. Default: the filter's own settle_ms."""


class ReadoutFilterModel(FilterModel):
    """The readout filter is sharper than the input filter."""

    width_ghz: Annotated[Number, Field(ge=0, le=40)] = 8.0


class ModelConfig(Parameters):
    """What is believed of the bench. The simulated bench is like this too, except where `twin` differs."""

    at_power_dbm: Number | None = None
    """The RF level at which m1 and m2 hold. Default: rf.power_dbm."""
    ideal: bool = False
    """Remove every imperfection."""
    calibrated: bool = False
    """Set by `labelm calibrate`: these figures were measured."""
    knows_phase: bool = False
    """Set by `labelm calibrate`: they were measured with phase, and so are not the bench's mirror image."""
    room: Literal["still", "ordinary"] = "still"
    """An ordinary room gives each effect that is left empty its usual size."""

    input_filter: FilterModel = FilterModel()
    readout_filter: ReadoutFilterModel = ReadoutFilterModel()
    gains: PerPhotodiode = (20.0, 17.4, 21.8, 18.6)
    """What each photodiode would read if all the laser's power reached it."""
    dark: PerPhotodiode = (0.004, -0.003, 0.006, 0.002)
    saturation: Positive | None = 5.0
    """The highest reading that a photodiode gives."""
    noise_relative: Annotated[Number, Field(ge=0, le=1)] = 1e-3
    noise_floor: Annotated[Number, Field(ge=0, le=1)] = 1e-5
    """As a share of the open-filter reading."""
    laser_drift: Annotated[Number, Field(ge=0, lt=1)] = 0.02
    """Amplitude of the laser power's slow swing, as a share of its mean."""
    laser_drift_period_s: Positive = 7200.0
    rf_drift_db_per_hour: Annotated[Number, Field(ge=-100, le=100)] = 0.0
    theta_drift_rad_per_hour: Number = 0.0
    phase_ripple_rad: Annotated[Number | None, Field(ge=0, le=3), Ordinary(0.04)] = None
    """R.m.s. of each line's fixed phase between the modulators."""
    temperature_swing_k: Annotated[Number | None, Field(ge=0, le=20), Ordinary(0.5)] = None
    temperature_period_s: Positive | None = None
    """Default: from 15 to 30 minutes, by the seed."""
    temperature_trend_k_per_hour: Annotated[PerKelvin | None, Ordinary(0.3)] = None
    temperature_offset_k: Annotated[Number, Field(ge=-30, le=30)] = 0.0
    """How much warmer the room is than on the day of the model."""
    pm1_db_per_k: PerKelvin = -0.06
    pm2_db_per_k: PerKelvin = -0.04
    theta_rad_per_k: PerKelvin = 0.05
    laser_ghz_per_k: PerKelvin = 0.1
    warm_up_db: Annotated[PerKelvin | None, Ordinary(0.1)] = None
    """How much more gain the amplifiers have when they are cold."""
    warm_up_time_s: Positive = 240.0
    laser_hop_ghz: Annotated[Number, Field(ge=-20, le=20)] = 2.0
    laser_hops_per_hour: Annotated[Number | None, Field(ge=0, le=100), Ordinary(0.1)] = None
    light_walk: Annotated[Number | None, Field(ge=0, le=0.2), Ordinary(0.003)] = None
    """R.m.s. of the light's random walk, as a share of its mean."""
    light_walk_time_s: Positive = 60.0
    spectrometer_resolution_ghz: Annotated[Number, Field(ge=0.1, le=20)] = 2.5
    """That of a dry run's analyser: 0.02 nm at 1550 nm."""
    spectrometer_offset_ghz: Annotated[Number, Field(ge=-50, le=50)] = 3.0
    """How far above the truth the analyser's frequency scale reads."""
    spectrometer_ghz_per_k: PerKelvin = 0.5
    spectrometer_floor: Annotated[Number, Field(ge=0, le=1)] = 3e-5
    """The level between the lines, as a share of the open-filter light."""
    ripple_seed: Annotated[Whole, Field(ge=0)] | None = None
    """Fixes the filters' ripple and the room. Default: the run's seed."""

    def effective(self) -> Self:
        """Returns the model as the twins take it: in its room, or with `ideal` as the modulators alone."""
        if self.ideal:
            kept = self.model_dump(include={*MODULATORS, "at_power_dbm"})
            return self.model_validate(kept | _IDEAL_PARTS)
        filled = _empty_keys_in_room(self, self.room)
        for role in FILTERS:
            block = getattr(self, role)
            filled[role] = block.model_copy(update=_empty_keys_in_room(block, self.room))
        return self.model_copy(update=filled)


def _empty_keys_in_room(block: Section, room: str) -> dict[str, Any]:
    values = {}
    for name, field in type(block).model_fields.items():
        for mark in field.metadata:
            if isinstance(mark, Ordinary) and getattr(block, name) is None:
                values[name] = mark.value if room == "ordinary" else 0.0
    return values


def _without_defaults(schema: dict[str, Any]) -> None:
    """A key that `twin` leaves out has the value in `model`, and so no default for an editor to show."""
    for key in schema["properties"].values():
        key.pop("default", None)


class TwinConfig(ModelConfig):
    """The keys of `model` in which the simulated bench differs from it. A run never sees them."""

    model_config = ConfigDict(json_schema_extra=_without_defaults)

    @model_validator(mode="before")
    @classmethod
    def _heading_alone_is_no_difference(cls, data: object) -> object:
        return {} if data is None else data

    @model_serializer
    def differences(self) -> dict[str, Any]:
        """Returns only the keys that were given. They alone are stored, and they alone have a meaning."""
        return _given_keys(self)

    def laid_over(self, model: ModelConfig) -> ModelConfig:
        """Returns `model` with these differences."""
        changes = self.differences()
        for role in changes.keys() & FILTERS:
            changes[role] = getattr(model, role).model_copy(update=changes[role])
        return model.model_copy(update=changes)

    def __eq__(self, other: object) -> bool:
        """A key that is given at its default still differs from one that is left out."""
        return isinstance(other, TwinConfig) and self.differences() == other.differences()

    def __hash__(self) -> int:
        return hash(frozenset(self.model_fields_set))


def _given_keys(block: Section) -> dict[str, Any]:
    return {
        name: _given_keys(value) if isinstance(value, Section) else value
        for name, value in vars(block).items()
        if name in block.model_fields_set
    }
