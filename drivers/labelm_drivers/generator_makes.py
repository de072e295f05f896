"""Where the makers of SCPI generators differ, and the settings that their read-back does not show."""

from dataclasses import dataclass

from labelm_drivers.errors import UnsafeSettingError
from labelm_drivers.interfaces import Identity
from labelm_drivers.scpi import Scpi

_WORD = r'"?[A-Z]\w*"?'
_LONG_FORMS: dict[float | str, str] = {"INT": "INTERNAL"}


@dataclass(frozen=True)
class HiddenSetting:
    """Unless it is `neutral`, the output differs from the level or frequency that is read back."""

    question: str
    neutral: float | str
    """A number, or the short form of a word."""
    name: str
    remedy: str

    def is_neutral(self, value: float | str) -> bool:
        """Whether this reply is the harmless one. A word may come in its long form."""
        if isinstance(value, str):
            return value.strip('"').upper() in (self.neutral, _LONG_FORMS.get(self.neutral))
        return value == self.neutral


_HIDDEN = (
    HiddenSetting("POW:OFFS?", 0, "a level offset of {:g} dB", "Set the offset to 0"),
    HiddenSetting("CORR:STAT?", 0, "a user or flatness correction on", "Switch the correction off"),
    HiddenSetting("FREQ:OFFS?", 0, "a frequency offset of {:g} Hz", "Set the offset to 0"),
    HiddenSetting("FREQ:MULT?", 1, "a frequency multiplier of {:g}", "Set the multiplier to 1"),
    # The level control raises the output until that detector is content, even if none is connected.
    HiddenSetting("POW:ALC:SOUR?", "INT", "external levelling ({})", "Set the ALC source to internal"),
    HiddenSetting("UNIT:POW?", "DBM", "{} as its unit of power", "Set the unit to dBm"),
)


@dataclass(frozen=True)
class Make:
    """The commands and questions of one maker's generators. A model may lack any of them."""

    level_step_db: float = 0.02
    plain_output: tuple[str, ...] = ()
    hidden: tuple[HiddenSetting, ...] = _HIDDEN
    own_limit: str = ""
    """Asks for a cap on the output that does not show in the level that is read back."""
    hold_attenuator: tuple[str, ...] = ()
    free_attenuator: tuple[str, ...] = ()
    held_range: tuple[str, ...] = ()
    """Asks for the lowest and the highest level with the attenuator held."""


OTHER = Make()
_ROHDE = Make(
    level_step_db=0.01,
    plain_output=("MOD:STAT 0",),
    own_limit="POW:LIM?",
    hold_attenuator=("OUTP:AMOD FIX",),
    free_attenuator=("OUTP:AMOD AUTO",),
    held_range=("OUTP:AFIX:RANG:LOW?", "OUTP:AFIX:RANG:UPP?"),
)
_KEYSIGHT = Make(
    plain_output=("OUTP:MOD 0", "POW:ALC 1"),
    hidden=(
        *_HIDDEN,
        HiddenSetting("POW:REF:STAT?", 0, "an amplitude reference on", "Switch the reference off"),
        HiddenSetting("FREQ:REF:STAT?", 0, "a frequency reference on", "Switch the reference off"),
        HiddenSetting("POW:ALC?", 1, "its level control (ALC) off", "Switch the ALC on"),
    ),
    hold_attenuator=("POW:ATT:AUTO OFF",),
    free_attenuator=("POW:ATT:AUTO ON",),
)


def make_of(identity: Identity) -> Make:
    """Returns the make of this generator, or `OTHER` if its maker is not known."""
    maker = identity.maker.lower()
    if maker.startswith("rohde"):
        return _ROHDE
    return _KEYSIGHT if maker.startswith(("agilent", "keysight", "hewlett")) else OTHER


def make_output_plain(scpi: Scpi, make: Make) -> None:
    """Ends sweeps and modulation. A hidden setting is refused: it may be there to keep the level down."""
    # A level sweep that was left running would take the output past the limit.
    scpi.write_optional("FREQ:MODE CW", "POW:MODE FIX", *make.plain_output)
    for setting in make.hidden:
        value: float | str | None
        if isinstance(setting.neutral, str):
            value = scpi.optional_query(setting.question, _WORD)
        else:
            value = scpi.optional_number(setting.question)
        if value is not None and not setting.is_neutral(value):
            raise UnsafeSettingError(
                f"{scpi.link.name} has {setting.name.format(value)}, so its output would not be what it "
                f"reads back. {setting.remedy} on the generator."
            )


def check_own_limit(scpi: Scpi, make: Make, power_dbm: float) -> None:
    """Refuses a level that the generator would cap without showing it."""
    limit_dbm = scpi.optional_number(make.own_limit) if make.own_limit else None
    if limit_dbm is not None and limit_dbm < power_dbm:
        raise UnsafeSettingError(
            f"{scpi.link.name} has its own level limit at {limit_dbm:g} dBm, below the {power_dbm:g} dBm "
            "asked for. Lower the level or raise that limit."
        )
