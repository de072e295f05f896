"""Turn pydantic's findings into sentences that name the key and the mend."""

import difflib
import reprlib
from collections.abc import Iterable, Iterator
from typing import get_args, get_origin

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from labelm.config.instruments import FurtherConfig
from labelm.values import BadValueError

_EXPECTED = {
    "model_type": "a block of `key: value` lines",
    "dict_type": "a block of `key: value` lines",
    "tuple_type": "a list, such as [a, b]",
    "is_instance_of": "a list, such as [a, b]",
    "sequence_str": "a list, such as [a, b]",
    "float_type": "a number, with no unit or quotes and a point as its decimal mark",
    "int_type": "a whole number",
    "string_type": "text",
    "string_pattern_mismatch": "your own, as file.py:name",
    "path_type": "a file's path",
    "bool_parsing": "true or false",
    "bool_type": "true or false",
}


def complaints(error: ValidationError, model: type[BaseModel]) -> dict[str, str]:
    """Returns what is wrong with each dotted key at fault, as the rest of a sentence."""
    found: dict[str, str] = {}
    for details in error.errors():
        key = ".".join(_keys_along(details["loc"], model))
        cause = details.get("ctx", {}).get("error")
        if isinstance(cause, BadValueError):
            found[f"{key}.{cause.key}".strip(".")] = str(cause)
        elif details["type"] in ("extra_forbidden", "invalid_key"):
            found[key] = unknown_key(key, dotted_keys(model))
        elif details["type"] == "missing":
            found[key] = "is missing. Add it."
        elif key not in found:
            value = "empty" if details["input"] is None else reprlib.repr(details["input"])
            found[key] = f"is {value}; it must be {_expected(details)}."
        elif details["type"] != "too_short" and _expected(details) not in found[key]:
            found[key] = f"{found[key][:-1]}, or {_expected(details)}."  # another branch of a union
    return found


def unknown_key(key: str, known: Iterable[str]) -> str:
    """Suggest a near key in the same block, or the same key in another block."""
    known = list(known)
    block, _, name = key.rpartition(".")
    beside = [other.rpartition(".")[2] for other in known if other.rpartition(".")[0] == block]
    elsewhere = [other for other in known if other.rpartition(".")[2] == name]
    near = elsewhere or difflib.get_close_matches(name.lower(), beside, n=1)
    if near:
        return f"is not a known key. Did you mean {near[0]}?"
    return f"is not a known key. The keys here are: {', '.join(beside)}."


def dotted_keys(model: type[BaseModel]) -> Iterator[str]:
    """Yields every key of the model and of the blocks inside it, such as task and task.file."""
    for name, field in model.model_fields.items():
        yield name
        block = _unless_empty(field.annotation)
        if isinstance(block, type) and issubclass(block, BaseModel):
            yield from (f"{name}.{inner}" for inner in dotted_keys(block))


def _unless_empty(annotation: object) -> object:
    """Returns X for `X | None`."""
    kinds = get_args(annotation)
    return kinds[0] if kinds[1:] == (type(None),) else annotation


def _keys_along(location: tuple[int | str, ...], model: object) -> Iterator[str]:
    """Yields the config's own keys, without the list positions and union branches that pydantic appends."""
    for part in location:
        if get_origin(model) is dict and get_args(model)[1] is FurtherConfig:
            yield str(part)
            model = FurtherConfig
            continue
        if not (isinstance(model, type) and issubclass(model, BaseModel)):
            return
        yield str(part)
        field = model.model_fields.get(str(part))
        model = field and _unless_empty(field.annotation)


def _expected(details: ErrorDetails) -> str:
    context = details.get("ctx", {})
    if details["type"] == "too_short":
        return f"a list of at least {context['min_length']}"
    if details["type"] == "too_long":
        return f"a list of at most {context['max_length']}"
    message = details["msg"].removeprefix("Input should be ").replace("String should have", "text of")
    return _EXPECTED.get(details["type"], message)
