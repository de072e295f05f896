"""YAML as people type it: numbers are numbers, a repeated key is an error, and sizes are bounded."""

import re
from collections.abc import Hashable
from pathlib import Path
from typing import Any, ClassVar

import yaml
from bs4 import UnicodeDammit

from labelm import limits
from labelm.errors import InputError

# YAML 1.2's scalars. PyYAML's own, from 1.1, take 1e-6 for text, 010 for 8, 1:30 for 90 and `no` for false.
# ruamel.yaml would make a number of the name 2024_01_02, and yamlcore knows neither 5_000 nor merges.
# Pasting from a document brings typographic minus signs and quotes, which count only around a whole value.
_SIGN = "[-+−–]?"
_SCALARS = {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": rf"{_SIGN}[0-9]{{1,30}}(?:_[0-9]{{3}}){{0,9}}",
    "float": rf"{_SIGN}(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE]{_SIGN}[0-9]+)?|\.inf)|\.nan",
    "merge": r"<<",
    "pasted": r"“[^“”]*”",
}
_MINUS = str.maketrans("−–", "--")
_HINTS = {
    "escape": "Write a Windows path in single quotes, or with forward slashes.",
    "another document": "Keep one config to a file.",
}


class _Loader(yaml.SafeLoader):
    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {}  # type: ignore[misc]

    def peek(self, index: int = 0) -> str:
        """Tabs and no-break spaces indent and separate as spaces do. Inside a value they stay as they are."""
        character: str = super().peek(index)
        return " " if character in "\t\xa0" else character

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        lines: dict[str, int] = {}
        for key, _ in node.value:
            if str(key.value) in lines:
                problem = f"the key {key.value} is repeated from line {lines[str(key.value)]}. Keep only one"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            lines[str(key.value)] = key.start_mark.line + 1
        return super().construct_mapping(node, deep)


class _Dumper(yaml.SafeDumper):
    def represent_str(self, data: str) -> yaml.ScalarNode:
        return self.represent_scalar("tag:yaml.org,2002:str", data, style='"' if "\xa0" in data else None)

    def represent_list(self, data: Any) -> yaml.SequenceNode:
        flat = not any(isinstance(item, list | dict) for item in data)
        return self.represent_sequence("tag:yaml.org,2002:seq", data, flow_style=flat)


for _tag, _pattern in _SCALARS.items():
    for _side in (_Loader, _Dumper):
        _side.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(rf"(?:{_pattern})\Z"), None)
_Loader.add_constructor("tag:yaml.org,2002:int", lambda _, node: int(node.value.translate(_MINUS)))
_Loader.add_constructor(
    "tag:yaml.org,2002:float",
    lambda _, node: float(re.sub(r"\.(?=inf|nan)", "", node.value.translate(_MINUS))),
)
_Loader.add_constructor("tag:yaml.org,2002:pasted", lambda _, node: node.value[1:-1])
_Dumper.add_representer(str, _Dumper.represent_str)
_Dumper.add_representer(list, _Dumper.represent_list)


class _StoredLoader(yaml.CSafeLoader):
    """The same scalars through libyaml, which is ten times as fast, but explains a typing error less well."""

    yaml_implicit_resolvers = _Loader.yaml_implicit_resolvers
    yaml_constructors = _Loader.yaml_constructors


def parse_stored_yaml(text: str, source: str) -> Any:
    """Returns what `parse_yaml` does, for a text that `to_yaml` wrote."""
    try:
        _check_size(text, source, _StoredLoader)
        return yaml.load(text, _StoredLoader)
    except (yaml.YAMLError, ValueError, TypeError):  # libyaml also refuses a path that is not Unicode
        return parse_yaml(text, source)


def parse_yaml(text: str, source: str) -> Any:
    """Returns the text's value, or refuses it by its line. `source` names the text in messages."""
    try:
        _check_size(text, source, _Loader)
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        hints = [hint for sign, hint in _HINTS.items() if sign in str(error.problem)]
        if error.context or "not allowed here" in str(error.problem):
            hints.append("Check the indentation, brackets and quotes there and on the line before.")
        raise InputError(f"{source}{line}: {error.problem}. {hints[0] if hints else ''}".strip()) from error
    except (yaml.YAMLError, ValueError, TypeError) as error:
        mend = "If it is data, name it in a config as task.file"
        raise InputError(f"{source}: not YAML text ({str(error).splitlines()[0]}). {mend}.") from error


def read_yaml(path: Path) -> dict[str, Any]:
    """Returns the `key: value` lines of a file that a person wrote, in whichever usual encoding."""
    try:
        with path.open("rb") as file:
            content = file.read(limits.CONFIG_BYTES + 1)
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"{path}: cannot be read ({reason}). Check the path.") from error
    if content.startswith(b"\x89HDF"):
        raise InputError(
            f"{path}: is a session, not a config. Did you mean `labelm resume` or `labelm replay`?"
        )
    if len(content) > limits.CONFIG_BYTES:
        raise InputError(f"{path}: larger than the {limits.CONFIG_BYTES:,} bytes that a config may have.")
    text = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"]).unicode_markup
    try:
        document = parse_yaml(text or "", str(path))
    except InputError as error:
        if "indentation" in str(error) and re.search(r"(?m)^ *\t", text or ""):
            error.args = (f"{error} Some lines are indented with tabs: use spaces throughout.",)
        raise
    if not isinstance(document, dict):
        raise InputError(f"{path}: holds no `key: value` lines. `labelm init` writes examples.")
    return document


def to_yaml(document: object) -> str:
    """Returns the document as text that `parse_yaml` reads back, with its keys in their order."""
    return yaml.dump(document, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=110)


def write_yaml(path: Path, document: object, comment: str = "") -> None:
    """Write a new file, with `comment` at its top. An existing file is never replaced."""
    heading = "".join(f"# {line}".rstrip() + "\n" for line in comment.splitlines())
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("x", encoding="utf-8") as file:
        file.write(heading + to_yaml(document))


def _check_size(text: str, source: str, loader: type[_Loader | _StoredLoader]) -> None:
    """Count on the event stream, before anything is built, with each alias at the size of its anchor."""
    sizes: dict[str | None, int] = {}
    opened: list[tuple[str | None, int]] = []
    values = 0
    for event in yaml.parse(text, loader):
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, values))
            sizes[event.anchor] = limits.CONFIG_VALUES  # until it is closed, an alias to it never ends
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = opened.pop()
            sizes[anchor] = values - before
        values += sizes.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
        if len(opened) > limits.CONFIG_DEPTH:
            raise InputError(f"{source}: nested deeper than the limit of {limits.CONFIG_DEPTH} levels.")
        if values > limits.CONFIG_VALUES:
            raise InputError(f"{source}: holds more than the limit of {limits.CONFIG_VALUES:,} values.")
