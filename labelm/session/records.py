"""A dataclass of arrays, numbers and text is stored as a group with one dataset for each field."""

from dataclasses import fields, is_dataclass
from typing import Any, TypeVar, get_args, get_type_hints

from labelm.session.hdf5 import Contents

Record = TypeVar("Record")


def flatten(path: str, value: Any) -> Contents:
    """None is stored as nothing, and a dict like a dataclass."""
    if is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in fields(value)}
    if not isinstance(value, dict):
        return {} if value is None else {path: value}
    return {
        key: leaf for name, item in value.items() for key, leaf in flatten(f"{path}/{name}", item).items()
    }


def rebuild(kind: type[Record], contents: Contents, path: str) -> Record:
    """Raises KeyError if a field that cannot be None is missing."""
    values: dict[str, Any] = {}
    for name, hint in get_type_hints(kind).items():
        key = f"{path}/{name}"
        if isinstance(hint, type) and is_dataclass(hint):
            values[name] = rebuild(hint, contents, key)
        else:
            values[name] = contents.get(key) if type(None) in get_args(hint) else contents[key]
    return kind(**values)
