"""Taking a lab's paths, user names, host names and addresses out of text and stored values.

Some are known by their form, such as a path or an IP address. The others must be learnt first.
"""

import json
import re
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

import labelm
import labelm_drivers
from labelm.session.log import checksums

ADDRESS = "[address]"
FOLDER = "[folder]"
_SHORTEST_NAME = 3  # shorter ones occur everywhere by chance

# A folder's name may have spaces, unless it also has the marks of a file's name or of a sentence.
_FOLDERS = r"""(?:(?:[^\\/\s"'<>|]+|[^\\/\s"<>|.,:;=]+(?: [^\\/\s"<>|.,:;=]+){0,5})[\\/]+)"""
_PATH = re.compile(
    rf"""(?:(?<!\w)[A-Za-z]:[\\/]+{_FOLDERS}*|(?<![\w.)\]%}}/\\])(?:~?/+|\\\\+){_FOLDERS}+)"""
    r"""(?P<last>[^\\/\s"'<>|,;:)]*)"""
)
_ADDRESS = re.compile(
    r"""\b(?:TCPIP|GPIB|USB|ASRL|VXI|PXI)[^\s"':]*::[^\s"',;)]*[^\s"',;).:]"""  # a VISA resource
    r"""|\b[a-z][a-z0-9+]*://[^\s"'<>]*[^\s"'<>.,;:)]"""
    r"|(?<![\w.+-])[\w.+-]+@[\w-]+(?:\.[\w-]+)+"  # of e-mail
    r"|(?<![\d.])\d{1,3}(?:\.\d{1,3}){3}(?!\.?\d)(?::\d+)?"
    r"|\b(?:[0-9a-f]{2}[:-]){5}[0-9a-f]{2}\b"  # of a network card
    r"|\b(?:[0-9a-f]{1,4}:){7}[0-9a-f]{1,4}\b|\b[0-9a-f]{4}(?::[0-9a-f]{1,4})*::[0-9a-f:]+"  # IPv6
    r"|\bCOM\d+\b",
    re.IGNORECASE,
)
_CITATION = re.compile(r"""(https?://(?:dx\.|www\.)?(?:doi|arxiv)\.org/[^\s"'<>]*)""")
_NAME_IN_A_PATH = re.compile(
    r"""(?:[\\/](?:home|users)[\\/]+|(?<![\w:\\])\\\\+(?=[\w.-]+\\))([^\\/"<>|:,;\n]+(?=[\\/])|[\w.-]*\w)""",
    re.IGNORECASE,
)
_STRING_OR_COMMENT = re.compile(
    r"""#[^\n]*|(\"\"\"|''')(?:\\.|.)*?\1|(["'])(?:\\.|(?!\2)[^\\\n])*\2""", re.DOTALL
)
_VERSIONS = ("firmware",)  # these may look like IP addresses


class Redactor:
    """Learns what is private, and then gives copies without it. The same name always gets the same stand-in.

    A stand-in is NN1, NN2 and so on. It is valid in Python and in a file's name, so that code still runs.
    """

    def __init__(self) -> None:
        self._names: dict[str, str] = {}
        self._addresses: set[str] = set()
        self._folders: set[str] = set()

    def learn_name(self, name: str) -> None:
        """Notes the name of a user or a computer. An everyday word, such as lab, tells nothing."""
        if _is_telling(name):
            self._names.setdefault(name.lower(), f"NN{len(self._names) + 1}")

    def learn_address(self, address: str) -> None:
        """Notes an instrument's address, and the host's name within it."""
        parts = re.split(r"[:/\\,@\s]+", address)
        hosts = [each for part in parts for each in part.split(".", 1) if re.search("[A-Za-z]", each)]
        self._addresses.update(filter(_is_telling, [address, *parts, *hosts]))

    def learn_folder(self, folder: str) -> None:
        """Notes a folder and those above it, which no pattern could find if their names are odd."""
        self.learn_from(folder)
        parts = re.split(r"[\\/]+", folder.rstrip("\\/"))
        for count in range(2, len(parts) + 1):
            self._folders.add(r"[\\/]+".join(map(re.escape, parts[:count])))

    def learn_from(self, value: object) -> None:
        """Notes the users and the servers that any path in this stored value names."""

        def learn(text: str) -> str:
            for name in _NAME_IN_A_PATH.findall(text):
                self.learn_name(name)
            return text

        _changed(value, learn, str)

    def value(self, value: Any) -> Any:
        """Returns a stored value of any type without what is private."""
        return _changed(value, self.text, self.name)

    def text(self, text: str) -> str:
        """Returns the text without what is private. Of a file's path, the file's name is kept."""
        return self.name(self._without_places(text))

    def name(self, text: str) -> str:
        """Returns the text with a stand-in for each name of a user or a computer."""
        for name in sorted(self._names, key=len, reverse=True):
            text = _as_a_word(name).sub(self._names[name], text)
        return text

    def code(self, source: str) -> str:
        """Returns Python code without what is private. Outside strings, a slash or an @ is arithmetic."""
        return self.name(_STRING_OR_COMMENT.sub(lambda found: self._without_places(found[0]), source))

    def _without_places(self, text: str) -> str:
        parts = _CITATION.split(text)
        parts[::2] = map(self._without_places_in_part, parts[::2])
        return "".join(parts)

    def _without_places_in_part(self, text: str) -> str:
        text = _ADDRESS.sub(ADDRESS, text)
        if "/" in text or "\\" in text:
            for folder in sorted(self._folders, key=len, reverse=True):
                # What lies below a known folder is left to the general pattern.
                text = re.sub(rf"(?<![\w.]){folder}(?![\w-])", "/folder/folder", text, flags=re.IGNORECASE)
            text = _PATH.sub(_file_name, text)
        for address in sorted(self._addresses, key=len, reverse=True):
            text = _as_a_word(address).sub(ADDRESS, text)
        return text


def _file_name(path: re.Match[str]) -> str:
    name = path["last"].rstrip(".")
    full_stop = path["last"][len(name) :]
    return (name if re.search(r".\.[A-Za-z]\w*$", name) else FOLDER) + full_stop


@cache
def _as_a_word(text: str) -> re.Pattern[str]:
    """An underscore parts words too, as in a file's name. In code, a line may start with \\n."""
    return re.compile(rf"(?:(?<![^\W_])|(?<=\\[nt])){re.escape(text)}(?![^\W_])", re.IGNORECASE)


def _is_telling(text: str) -> bool:
    has_a_letter = any(letter.isalpha() for letter in text)
    return len(text) >= _SHORTEST_NAME and has_a_letter and text.lower() not in _everyday_words()


@cache
def _everyday_words() -> frozenset[str]:
    """Returns the words of labelm's own source. To replace one, such as iris, could break a session."""
    words = set()
    for package in (labelm, labelm_drivers):
        for source in Path(str(package.__file__)).parent.rglob("*.py"):
            words.update(re.findall(r"[^\W_]+", source.read_text(encoding="utf-8").lower()))
    return frozenset(words)


def _changed(value: Any, text: Callable[[str], str], name: Callable[[str], str]) -> Any:
    """Returns the value with `text` applied to every text in it, at any depth, and `name` to every key."""
    if isinstance(value, str):
        parsed = _parsed_json(value)  # its escapes would hide a path or a name
        if parsed is None:
            return text(value)
        changed = _changed(parsed, text, name)
        return value if changed == parsed else json.dumps(changed, separators=(",", ":"))
    if isinstance(value, bytes):
        return text(value.decode(errors="ignore")).encode()
    if isinstance(value, dict):
        entries = {}
        for key, item in value.items():
            changed_key = text(key) if isinstance(key, str) else key
            entries[changed_key] = _changed(item, name if key in _VERSIONS else text, name)
        return entries
    if isinstance(value, list | tuple):
        return type(value)(_changed(item, text, name) for item in value)
    if isinstance(value, np.ndarray):
        return _changed_array(value, text, name)
    return value


def _parsed_json(text: str) -> object:
    try:
        return json.loads(text) if text.startswith(("{", "[", '"')) else None
    except ValueError:
        return None


def _changed_array(array: Any, text: Callable[[str], str], name: Callable[[str], str]) -> Any:
    """A table whose rows end in a checksum is sealed again, in the rows that changed."""
    if not any(_text_columns(array)) and array.dtype.kind != "S":
        return array
    changed = array.copy()
    columns = [changed[field] for field in _text_columns(array)] or [changed]
    for column in columns:
        values, places = np.unique(column, return_inverse=True)
        changed_values = np.array(_changed(values.tolist(), text, name), column.dtype)
        column[...] = changed_values[places].reshape(column.shape)
    if "checksum" in (array.dtype.names or ()):
        is_changed = np.not_equal(checksums(changed), checksums(array))
        changed["checksum"][is_changed] = checksums(changed[is_changed])
    return changed


def _text_columns(array: Any) -> Iterator[str]:
    return (field for field in array.dtype.names or () if array.dtype[field].base.kind == "S")
