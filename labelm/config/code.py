"""The user's own code that a config names."""

from functools import reduce
from pathlib import Path

from labelm.config.bench import BenchConfig
from labelm.config.experiment import Config
from labelm.config.instruments import SIMULATED
from labelm_drivers import DRIVERS

CODE_KEYS = ("procedure", "encoding.method", "training.rule")
"""A value of these keys that has a colon names code, as file.py:name or module:name."""


def analysis_code(config: Config) -> dict[str, str]:
    """Returns the name of the user's own procedure, encoding and rule, by their dotted keys."""
    names = {key: str(reduce(getattr, key.split("."), config)) for key in CODE_KEYS}
    return {key: name for key, name in names.items() if ":" in name}


def named_code(config: Config) -> dict[str, str]:
    """Returns the name of each piece of the user's own code, by its dotted key. Drivers are among them."""
    return analysis_code(config) | named_drivers(config.bench)


def named_drivers(bench: BenchConfig) -> dict[str, str]:
    """Returns the name of each driver that is not labelm's, as module:Class, by its dotted key."""
    code = {}
    for role, instrument in bench.blocks.items():
        if instrument.driver not in (*DRIVERS, SIMULATED):
            name = instrument.driver  # module.Class is taken too
            code[f"bench.{role}.driver"] = name if ":" in name else ":".join(name.rsplit(".", 1))
    return code


def module_of(name: str) -> str | None:
    """Return the module of `module:name`, or None if the name is a file's."""
    place = name.rpartition(":")[0]
    is_module = all(part.isidentifier() for part in place.split(".")) and not place.endswith(".py")
    return place if is_module else None


def file_of(name: str) -> Path | None:
    """Return the file of `file.py:name`, or None if the name is a module's."""
    return None if module_of(name) else Path(name.rpartition(":")[0])
