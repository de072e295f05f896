"""Between a typed value and the flat keys under its slot."""

from dataclasses import MISSING, fields, is_dataclass
from functools import cache
from typing import Any, get_args, get_origin, get_type_hints

import numpy as np

Contents = dict[str, Any]
"""A key is a dataset's path, or `path@name` for an attribute; `@name` is an attribute of the root."""


class MissingError(Exception):
    """The dataset at this path is not there, or is not of its type."""


def flatten(path: str, value: Any) -> Contents:
    """None is stored as nothing, and a dict like a dataclass."""
    if is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in fields(value)}
    if not isinstance(value, dict):
        return {} if value is None else {path: value}
    return {
        key: leaf for name, item in value.items() for key, leaf in flatten(f"{path}/{name}", item).items()
    }


def keys_under(contents: Contents, path: str) -> list[str]:
    return [key for key in contents if key == path or key.startswith((f"{path}/", f"{path}@"))]


def rebuild(kind: Any, contents: Contents, path: str) -> Any:
    if type(None) in (choices := get_args(kind)):
        return rebuild(choices[0], contents, path) if keys_under(contents, path) else None
    if isinstance(kind, type) and is_dataclass(kind):
        stored = [
            field.name
            for field in fields(kind)
            if field.default is field.default_factory is MISSING
            or keys_under(contents, f"{path}/{field.name}")
        ]
        return kind(**{name: rebuild(_hints(kind)[name], contents, f"{path}/{name}") for name in stored})
    if kind in (dict, object) and path not in contents:
        inside = (key[len(path) + 1 :] for key in keys_under(contents, path) if "@" not in key)
        names = dict.fromkeys(key.partition("/")[0] for key in inside)
        return {name: rebuild(object, contents, f"{path}/{name}") for name in names}
    wanted = get_origin(kind) or kind
    if path not in contents or (
        wanted in (np.ndarray, str, tuple) and not isinstance(contents[path], wanted)
    ):
        raise MissingError(path)
    return contents[path]


_hints = cache(get_type_hints)
