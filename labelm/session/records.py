"""Between a typed value and the flat keys under its slot."""

from dataclasses import MISSING, fields, is_dataclass
from functools import cache
from typing import Any, get_args, get_origin, get_type_hints

import numpy as np

from labelm.session.layout import stored_names

Contents = dict[str, Any]
"""A key is a dataset's path, or `path@name` for an attribute; `@name` is an attribute of the root."""


class MissingError(Exception):
    """The dataset at this path is not there, or is not of its type."""


def flatten(path: str, value: Any) -> Contents:
    """None is stored as nothing, and a dict like a dataclass."""
    if is_dataclass(value):
        value = {stored: getattr(value, name) for name, stored in stored_names(type(value)).items()}
    if not isinstance(value, dict):
        return {} if value is None else {path: value}
    return {
        key: leaf for name, item in value.items() for key, leaf in flatten(f"{path}/{name}", item).items()
    }


def keys_under(contents: Contents, *paths: str) -> list[str]:
    """Returns the keys at these paths, and inside them."""
    starts = tuple(f"{path}{mark}" for path in paths for mark in "/@")
    return [key for key in contents if key.startswith(starts) or key in paths]


def keys_of(kind: Any, contents: Contents, path: str) -> list[str]:
    """Returns the keys of one value. A record has only its own fields, so that two can share a group."""
    if is_dataclass(kind):
        return keys_under(contents, *(f"{path}/{name}" for name in stored_names(kind).values()))
    return keys_under(contents, path)


def rebuild(kind: Any, contents: Contents, path: str) -> Any:
    """Returns the value of this type that `flatten` stored at the path."""
    choices = get_args(kind)
    if type(None) in choices:
        return rebuild(choices[0], contents, path) if keys_under(contents, path) else None
    if isinstance(kind, type) and is_dataclass(kind):
        values = {}
        for field in fields(kind):
            its_path = f"{path}/{stored_names(kind)[field.name]}"
            is_required = field.default is MISSING and field.default_factory is MISSING
            if is_required or keys_under(contents, its_path):
                values[field.name] = rebuild(_hints(kind)[field.name], contents, its_path)
        return kind(**values)
    if (get_origin(kind) or kind) in (dict, object) and path not in contents:
        inside = (key[len(path) + 1 :] for key in keys_under(contents, path) if "@" not in key)
        names = dict.fromkeys(key.partition("/")[0] for key in inside)
        item_kind = choices[1] if choices else object
        return {name: rebuild(item_kind, contents, f"{path}/{name}") for name in names}
    wanted = get_origin(kind) or kind
    if path not in contents or (
        wanted in (np.ndarray, str, tuple) and not isinstance(contents[path], wanted)
    ):
        raise MissingError(path)
    return contents[path]


_hints = cache(get_type_hints)
