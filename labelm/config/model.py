"""The bench's `model` block: what is known of the optics. The twins are built from it."""

from typing import Annotated, Any

from pydantic import Field

from labelm.config.values import NotNegative, Number, Section, Whole

PerNode = Annotated[tuple[Number, ...], Field(min_length=31, max_length=31)]
PerPhotodiode = Annotated[tuple[Number, ...], Field(min_length=1, max_length=4)]


class FilterModel(Section):
    width_ghz: Annotated[Number, Field(ge=0, le=40)]
    """Full width of the Gaussian that blurs the profile."""
    offset_ghz: Annotated[Number, Field(ge=-50, le=50)] = 0.0
    """How far above the truth the filter's own frequency scale reads."""
    attenuation_error: Annotated[Number, Field(ge=-0.5, le=0.5)] = 0.0
    """0.05 makes 10 dB into 10.5 dB."""
    insertion_loss_db: Annotated[Number, Field(ge=0, le=100)] = 5.0
    ripple_db: Annotated[Number, Field(ge=0, le=10)] = 0.1
    """R.m.s. of the fixed loss ripple, which differs from port to port."""
    line_loss_db: tuple[PerNode, ...] | None = None
    """Measured losses of lines −15…15, one list for each port in use. Replaces the ripple."""
    step_db: NotNegative = 0.01
    block_db: Annotated[Number, Field(ge=10)] = 50.0
    settle_ms: NotNegative | None = None
    """What the filter really needs. Default: the filter's own settle_ms."""


class InputFilterModel(FilterModel):
    width_ghz: Annotated[Number, Field(ge=0, le=40)] = 12.0


class ReadoutFilterModel(FilterModel):
    width_ghz: Annotated[Number, Field(ge=0, le=40)] = 8.0


class ModelConfig(Section):
    m1: Annotated[Number, Field(ge=0, le=40)] = 7.87
    m2: Annotated[Number, Field(ge=0, le=20)] = 2.18
    epsilon: Annotated[Number, Field(ge=0, le=0.5)] = 0.0471
    """Strength of the second harmonic on the first modulator."""
    phi_rad: Number = 1.31
    """Phase of that harmonic."""
    theta_rad: Number = 0.0
    """RF phase between the two modulators."""
    at_power_dbm: Number | None = None
    """The RF level at which m1 and m2 hold. Default: rf.power_dbm."""
    ideal: bool = False
    """Remove every imperfection."""
    calibrated: bool = False
    """Set by `labelm calibrate`: these figures were measured."""

    input_filter: InputFilterModel = InputFilterModel()
    readout_filter: ReadoutFilterModel = ReadoutFilterModel()
    gains: PerPhotodiode = (20.0, 17.4, 21.8, 18.6)
    """What each photodiode would read if all the laser's power reached it."""
    dark: PerPhotodiode = (0.004, -0.003, 0.006, 0.002)
    saturation: Annotated[Number, Field(gt=0)] | None = 5.0
    """The highest reading that a photodiode gives."""
    noise_relative: Annotated[Number, Field(ge=0, le=1)] = 1e-3
    noise_floor: Annotated[Number, Field(ge=0, le=1)] = 1e-5
    """As a share of the open-filter reading."""
    laser_drift: Annotated[Number, Field(ge=0, lt=1)] = 0.02
    """Amplitude of the laser power's slow swing, as a share of its mean."""
    laser_drift_period_s: Annotated[Number, Field(gt=0)] = 7200.0
    laser_offset_ghz: Annotated[Number, Field(ge=-1000, le=1000)] = 0.0
    """How far above laser_thz the laser really is."""
    rf_drift_db_per_hour: Annotated[Number, Field(ge=-100, le=100)] = 0.0
    theta_drift_rad_per_hour: Number = 0.0
    ripple_seed: Annotated[Whole, Field(ge=0)] | None = None
    """Fixes the filters' ripple. Default: the run's seed."""

    def effective(self) -> "ModelConfig":
        """This model as the twins take it: with `ideal`, nothing is left but the modulators."""
        if not self.ideal:
            return self
        perfect: dict[str, Any] = {"width_ghz": 0, "insertion_loss_db": 0, "ripple_db": 0, "step_db": 0}
        perfect["block_db"] = 1000
        return ModelConfig(
            **self.model_dump(include={"m1", "m2", "epsilon", "phi_rad", "theta_rad", "at_power_dbm"}),
            input_filter=InputFilterModel(**perfect),
            readout_filter=ReadoutFilterModel(**perfect),
            gains=(1.0,) * 4,
            dark=(0.0,) * 4,
            saturation=None,
            noise_relative=0,
            noise_floor=0,
            laser_drift=0,
        )
