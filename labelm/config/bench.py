"""The `bench` block: its instruments taken together, and the optical models that follow from it."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, PrivateAttr, model_validator

from labelm.config.instruments import (
    ABSENT,
    FURTHER,
    ROLES,
    SIMULATED,
    FilterConfig,
    FurtherConfig,
    InstrumentConfig,
    ReadoutFilterConfig,
    RFConfig,
    SpectrometerConfig,
)
from labelm.config.model import ModelConfig, TwinConfig
from labelm.optics import MODULATORS, PARAMETERS, Grid, Model, Parameters
from labelm.optics.parameters import FILTERS, PERFECT, with_values
from labelm.values import BadValueError, NotNegative, Number, Section, Whole
from labelm.wording import counted

_DEEPEST_RAD = 60  # no modulator gets near this depth, so it can only come from a wrong level


class FaultsConfig(Section):
    """What a run puts up with before it acts or stops."""

    retries: Annotated[Whole, Field(ge=0, le=1000)] = 20
    """How often a failed step is tried again before the run stops."""
    light_wait_s: NotNegative = 30.0
    """How long to wait for lost light to come back."""
    drift_db: Annotated[Number, Field(gt=0)] = 0.05
    """The comb has drifted when it has changed as much as this change of RF level would change it."""


@dataclass(frozen=True)
class Origin:
    """Where a bench was read. This is no setting, so it makes no two benches unequal."""

    file: Path | None = field(default=None, compare=False)
    """The bench file, or the config that holds the block."""
    seen_limits_dbm: tuple[float | None, ...] = field(default=(), compare=False)
    """The file's rf.max_power_dbm when the user gave this command, which may overrule it."""

    @classmethod
    def stored(cls, file_name: str | None) -> "Origin":
        """Return the origin of a bench that a session or a queue holds."""
        return cls(Path(file_name) if file_name else None)

    @property
    def file_name(self) -> str | None:
        """The file's path as a session stores it."""
        return str(self.file) if self.file else None


class BenchConfig(Section):
    """The bench: its laser, its instruments, and what is known of its optics."""

    laser_thz: Annotated[Number, Field(ge=150, le=400)] = 193.4145
    laser_power_dbm: Number | None = None
    """Power that reaches the input filter. If given, it is held against the filters' max_input_dbm."""
    rf: RFConfig = RFConfig()
    input_filter: FilterConfig = FilterConfig()
    readout_filter: ReadoutFilterConfig = ReadoutFilterConfig()
    photodiodes: InstrumentConfig = InstrumentConfig()
    spectrometer: SpectrometerConfig | None = None
    instruments: dict[str, FurtherConfig] = Field(default_factory=dict)
    """Any further instruments, each under a name of your choice."""
    averaging: Literal["auto"] | Annotated[Whole, Field(ge=1, le=1000)] = "auto"
    """The readings that are averaged for each settle. auto takes more than one only on a noisy bench."""
    faults: FaultsConfig = FaultsConfig()
    model: ModelConfig = ModelConfig()
    twin: TwinConfig = TwinConfig()
    """The keys of `model` in which the simulated bench differs from it. A run never sees them."""
    emulated: bool = False
    """Written by `labelm emulate`. Marks this bench's sessions as simulated."""
    driver_folder: Path | None = None
    """Where to look for your own drivers' modules. Default: beside this file."""
    _origin: Origin = PrivateAttr(Origin())

    @property
    def origin(self) -> Origin:
        """The place where this bench was read."""
        return self._origin

    def with_origin(self, origin: Origin) -> Self:
        """Return a copy that knows where it was read."""
        bench = self.model_copy()
        bench._origin = origin
        return bench

    @property
    def blocks(self) -> dict[str, InstrumentConfig]:
        """The block of every instrument that the bench has, by its role."""
        further = {FURTHER + name: block for name, block in self.instruments.items()}
        return self.main_blocks | further

    @property
    def main_blocks(self) -> dict[str, InstrumentConfig]:
        """The blocks of the instruments that have twins, which are all but the further ones."""
        stated = {role: getattr(self, role) for role in ROLES}
        return {role: block for role, block in stated.items() if block and block.driver != ABSENT}

    @property
    def has_readout_filter(self) -> bool:
        """Whether there is one. If not, `readout_filter` holds defaults, and the analyser gets all light."""
        return self.readout_filter.driver != ABSENT

    @property
    def has_photodiodes(self) -> bool:
        """Whether there are any. If not, `readout_filter.ports` has no meaning."""
        return self.photodiodes.driver != ABSENT

    @property
    def read_ports(self) -> tuple[int, ...]:
        """The ports that a step reads. One photodiode also stands in for a second, in a settle of its own."""
        ports = self.readout_filter.ports
        if len(ports) > 1:
            return ports
        stand_in = 2 if ports[0] == 1 else 1
        return (ports[0], stand_in)

    @property
    def nodes_are_read_by(self) -> str:
        """What reads the hidden layer, in words."""
        count = len(self.readout_filter.ports)
        if self.spectrometer:
            return "a spectrum analyser"
        return "one photodiode" if count == 1 else f"{count} photodiodes"

    @property
    def filters(self) -> dict[str, FilterConfig]:
        """The blocks of the filters that the bench has, by their roles."""
        return {role: getattr(self, role) for role in FILTERS if role in self.main_blocks}

    @property
    def is_real(self) -> bool:
        """Whether it is run through drivers, as an emulated bench is too."""
        return self.rf.driver != SIMULATED

    def as_simulated(self) -> Self:
        """Returns the bench whose `model` is the twins' truth. Only what simulates a bench may call this."""
        return self.model_copy(update={"model": self.twin.laid_over(self.model), "twin": TwinConfig()})

    def without_drivers(self) -> Self:
        """Returns the same bench with a twin for each of its main instruments, and no further ones."""
        twins = {}
        for role, block in self.main_blocks.items():
            settings = type(block).model_fields.keys() - {"driver"}
            twins[role] = block.model_validate(block.model_dump(include=settings))
        return self.model_copy(update={**twins, "instruments": {}})

    def optics(self, parameters: Parameters) -> Model:
        """Returns the model of these parameters on this bench's lines and ports."""
        input_grid = self.grid(self.input_filter)
        readout_grid = self.grid(self.readout_filter)
        return Model(parameters, self.laser_thz * 1000, input_grid, readout_grid, self.readout_filter.ports)

    def at_level(self, parameters: Parameters) -> Model:
        """Returns `optics`, moved from the level at which `model` holds to the one that is set."""
        level_dbm = self.model.at_power_dbm
        return self.optics(parameters).louder(0 if level_dbm is None else self.rf.power_dbm - level_dbm)

    @property
    def expected(self) -> Model:
        """The model that a run may assume beforehand. The twins' own secrets are no part of it."""
        stated = self.model.effective() if self.model.ideal else self.model
        believed = ("always", "once calibrated") if self.model.calibrated else ("always",)
        values = {
            name: parameter.value_in(stated)
            for name, parameter in PARAMETERS.items()
            if parameter.traits.believed in believed
        }
        for role in FILTERS:  # a run takes it that the offset which it sends is the right one
            values[f"{role}.offset_ghz"] = getattr(self, role).offset_ghz
        return self.as_read(self.at_level(with_values(PERFECT, values)))

    def as_read(self, model: Model) -> Model:
        """Returns the model as this bench's nodes are read: at `read_ports`, and by an analyser if any."""
        model = replace(model, ports=self.read_ports)
        if not self.spectrometer:
            return model
        by_calculation = PERFECT.readout_filter.model_copy(
            update={"offset_ghz": self.readout_filter.offset_ghz}
        )
        return model.changed(readout_filter=by_calculation, photodiode_droop=None)

    def ideal(self, flaws: Collection[str] = (), *, with_crosstalk: bool = False) -> Model:
        """Returns the model of the modulators alone, and of these flaws, by their keys in `model`.

        `with_crosstalk` adds the input filter's width to the flaws.
        """
        names = [*MODULATORS, *flaws]
        if with_crosstalk:
            names.append("input_filter.width_ghz")
        stated = self.at_level(self.model).parameters
        return self.optics(with_values(PERFECT, {name: PARAMETERS[name].value_in(stated) for name in names}))

    @property
    def model_level(self) -> dict[str, object]:
        """An override that ties the model to its level, so that another rf.power_dbm then moves m1 and m2."""
        level_dbm = self.model.at_power_dbm
        return {"bench.model.at_power_dbm": self.rf.power_dbm if level_dbm is None else level_dbm}

    def grid(self, of: FilterConfig) -> Grid:
        """Returns where labelm takes the lines to lie on this filter's frequency scale."""
        return Grid(self.laser_thz * 1000 + of.offset_ghz, self.rf.frequency_ghz)

    def __hash__(self) -> int:
        return hash(tuple(self.main_blocks.items()))

    @model_validator(mode="before")
    @classmethod
    def _left_out_is_absent(cls, data: object) -> object:
        """Beside a real analyser, a block that is left out is an instrument that the bench lacks."""
        if not isinstance(data, dict):
            return data
        data = {key: value for key, value in data.items() if key != "instruments" or value is not None}
        absent = {"driver": ABSENT}
        if _driver_in(data.get("spectrometer")) != SIMULATED:
            return {"readout_filter": absent, "photodiodes": absent} | data
        if _driver_in(data.get("readout_filter")) == ABSENT:
            return {"photodiodes": absent} | data
        return data

    @model_validator(mode="after")
    def _light_can_be_read(self) -> Self:
        for role in ("rf", "input_filter", "spectrometer"):
            if getattr(self, role) and role not in self.main_blocks:
                raise BadValueError(
                    f"{role}.driver", f"is {ABSENT}, which only readout_filter and photodiodes may be."
                )
        if self.has_photodiodes and not self.has_readout_filter:
            raise BadValueError(
                "readout_filter",
                "is missing, and photodiodes cannot tell the lines apart without it. Add it.",
            )
        if not self.has_photodiodes and not self.spectrometer:
            raise BadValueError("photodiodes", "are missing, and so is a spectrometer. Add one of the two.")
        if self.spectrometer and self.has_readout_filter and self.spectrometer.port is None:
            raise BadValueError(
                "spectrometer.port", "is missing. Give the readout filter's port that feeds it."
            )
        return self

    @model_validator(mode="after")
    def _further_instruments_are_named(self) -> Self:
        for name, block in self.instruments.items():
            if not (name.isascii() and name.isidentifier()):
                raise BadValueError(
                    "instruments", f"has the name {name!r}. Use letters, digits and _, with a letter first."
                )
            if block.driver in (SIMULATED, ABSENT):
                raise BadValueError(f"{FURTHER}{name}.driver", "is missing. Name the instrument's driver.")
        return self

    @model_validator(mode="after")
    def _all_real_or_all_simulated(self) -> Self:
        twins = [role for role, instrument in self.main_blocks.items() if instrument.driver == SIMULATED]
        if 0 < len(twins) < len(self.main_blocks):
            raise BadValueError(
                f"{twins[0]}.driver",
                "is simulated, while other instruments are real: a bench cannot mix them. "
                "Name a driver for each, and use --dry-run to simulate.",
            )
        return self

    @model_validator(mode="after")
    def _laser_within_the_filters_limit(self) -> Self:
        for role, spec in self.filters.items():
            if self.laser_power_dbm is not None and self.laser_power_dbm > spec.max_input_dbm:
                raise BadValueError(
                    "laser_power_dbm",
                    f"is {self.laser_power_dbm:g}, above {role}.max_input_dbm ({spec.max_input_dbm:g}), and "
                    "with the RF off all of it is in one line. Lower the laser's power. Nothing was sent.",
                )
        return self

    @model_validator(mode="after")
    def _models_fit_the_bench(self) -> Self:
        self._check_model("model")
        if self.twin.model_fields_set:
            self.as_simulated()._check_model("twin")
        return self

    def _check_model(self, block: str) -> None:
        driven = self.at_level(self.model).parameters
        if max(driven.m1, driven.m2) > _DEEPEST_RAD:
            raise BadValueError(f"{block}.at_power_dbm", "is far below rf.power_dbm. Check both levels.")
        photodiodes = len(self.readout_filter.ports)
        for key, values, needed in (
            ("gains", self.model.gains, photodiodes),
            ("dark", self.model.dark, photodiodes),
            ("input_filter.line_loss_db", self.model.input_filter.line_loss_db, 1),
            ("readout_filter.line_loss_db", self.model.readout_filter.line_loss_db, photodiodes),
        ):
            if values is not None and len(values) < needed:
                raise BadValueError(
                    f"{block}.{key}",
                    f"has {counted(len(values), 'entry', 'entries')} for {needed} ports. "
                    "Calibrate again, or remove the key.",
                )


def _driver_in(block: object) -> object:
    """Returns the driver that a block names, validated or not."""
    return block.get("driver", SIMULATED) if isinstance(block, dict) else getattr(block, "driver", SIMULATED)
