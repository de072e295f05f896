"""The manual's tables of keys, against the config's own fields."""

import re
from typing import get_args

import pytest
from pydantic import BaseModel

from lab import ROOT
from labelm.config import Config, parse_yaml
from labelm.values import _choices

TEXT = (ROOT / "docs" / "config.md").read_text("utf-8").partition("## Limits")[0]
TABLES = re.findall(r"(?m)^\| Key(?: under `(\w+)`)? \| ([^|]+) \|.*\n.*\n((?:\|.*\n)+)", TEXT)


def fields_of(section, prefix=""):
    for name, field in section.model_fields.items():
        yield prefix + name, field
        for inner in (field.annotation, *get_args(field.annotation)):
            if isinstance(inner, type) and issubclass(inner, BaseModel):
                yield from fields_of(inner, f"{prefix}{name}.")


FIELDS = {key: field for key, field in fields_of(Config) if not key.startswith("bench.twin.")}


def documented():
    """Yields each key of a table, with its stated default and its whole row."""
    for under, heading, rows in TABLES:
        for row in rows.splitlines():
            keys, defaults = (cell.strip() for cell in row.replace("NAME.", "").split("|")[1:3])
            keys = [f"{under}.{key}".lstrip(".") for key in re.findall(r"`([\w.]+)`", keys)]
            defaults = defaults.split(", ") if len(keys) > 1 else [defaults]
            if heading != "Default" or len(defaults) != len(keys):
                defaults = [""] * len(keys)
            yield from ((key, default, row) for key, default in zip(keys, defaults, strict=True))


def fields_named(key):
    return {name: field for name, field in FIELDS.items() if f".{name}".endswith(f".{key}")}


def agrees(stated, default):
    """A default of None is settled later, from other keys."""
    if isinstance(default, float):
        return stated == pytest.approx(default, rel=1e-4)
    return default is None or stated == (list(default) if isinstance(default, tuple) else default)


def test_every_documented_key_exists_with_its_default_and_all_its_choices():
    wrong = []
    compared = 0
    for key, stated, row in documented():
        fields = fields_named(key)
        if not fields and key != "campaign":
            wrong.append(f"{key} is no key")
        if re.fullmatch(r"`.*`|[−\d.e-]+|true|false", stated):
            default = parse_yaml(stated.strip("`").replace("−", "-"), key)
            actual = [field.default for field in fields.values()]
            compared += 1
            if not any(agrees(default, each) for each in actual):
                wrong.append(f"{key} has the default {actual}")
        choices = set().union(*(_choices(field.annotation) for field in fields.values()))
        if key != "task.dataset":  # those have a page of their own
            wrong += [f"{key} can be {choice}" for choice in choices if str(choice) not in row]
    assert wrong == []
    assert compared > 60


def test_every_key_is_in_a_table():
    named = {name for key, _, _ in documented() for name in fields_named(key)}
    blocks = {name.rpartition(".")[0] for name in FIELDS}
    missing = {name for name in FIELDS.keys() - named - blocks if not name.endswith(".driver")}
    with_a_section = {"bench.twin", "bench.model.room"}
    assert missing == with_a_section, "Every key needs a row in docs/config.md."
