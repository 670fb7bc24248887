"""Finds and reads the files of a configuration folder."""

import hashlib
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from os import PathLike, fspath
from pathlib import Path
from typing import Any

from epicd.config.faults import ConfigError, Fault
from epicd.config.yaml12 import file_text
from epicd.domain.decoding import decode_text
from epicd.domain.errors import InvalidError

MAX_FILE_BYTES = 4 << 20
MAX_TOTAL_BYTES = 64 << 20
_SUFFIXES = (".yaml", ".yml", ".md")
_IGNORED_PREFIXES = (".", "#", "~")  # prefixes of editors' temporary files; _SUFFIXES excludes the rest
_SKILL = "*/[Ss][Kk][Ii][Ll][Ll].[Mm][Dd]"
_FENCE = re.compile(r"^---[ \t]*$", re.MULTILINE)
_KIND = re.compile("^kind:", re.MULTILINE)
_NOT_RAW_IN_YAML = re.compile("[\x7f-\x9f\u2028\u2029\ud800-\udfff\ufeff\ufffe\uffff]")


@dataclass(frozen=True)
class ConfigFiles:
    root: Path
    contents: dict[str, bytes]  # by path from the root, in name order
    faults: tuple[Fault, ...]

    @property
    def digest(self) -> str:
        total = hashlib.sha256(repr(self.faults).encode())
        for name, content in self.contents.items():
            total.update(f"{name!a} {len(content)} ".encode() + content)
        return total.hexdigest()

    @property
    def skills(self) -> dict[str, bytes]:
        """The SKILL.md files, which are the only files read from nested folders."""
        return {name: content for name, content in self.contents.items() if name.count("/") == 2}


def check_folder(root: Path) -> None:
    if not root.is_dir():
        raise InvalidError(f"there is no configuration folder at {root}; `epicctl init {root}` writes one")


def read_files(root: Path) -> ConfigFiles:
    contents: dict[str, bytes] = {}
    faults: list[Fault] = []
    room = MAX_TOTAL_BYTES
    try:
        folders = [path for path in _entries(root) if path.suffix.lower() == ".d" and not path.is_file()]
        paths = [path for folder in folders for path in _entries(folder) if path.suffix.lower() in _SUFFIXES]
        paths += [path for folder in folders for path in skill_files(folder)]
    except OSError as error:
        return ConfigFiles(root, {}, (Fault(str(error.filename), 1, f"cannot read this folder: {error.strerror}"),))
    for path in paths:
        name = str(path.relative_to(root))
        try:
            contents[name] = read_file(path, min(room, MAX_FILE_BYTES))
            room -= len(contents[name])
        except OSError as error:
            faults.append(Fault(name, 1, f"cannot read this file: {error.strerror or error}"))
    return ConfigFiles(root, contents, tuple(faults))


def misplaced_files(root: Path) -> Iterator[Fault]:
    """Warn of documents outside the `*.d` folders. A policy there would be silently ignored."""
    for path in yaml_files(root):
        with suppress(OSError):
            if _KIND.search(decode_text(read_file(path), path.name, errors="replace")):
                yield Fault(path.name, 1, "warning: this file is not read; move it into a folder such as agents.d")


def files_of(documents: Mapping[str, Any] | Sequence[Mapping[str, Any]], root: Path) -> ConfigFiles:
    """Turn each document into a one-line JSON file. JSON is YAML, so these load like files from a folder."""
    if isinstance(documents, Mapping):
        named = {"config": documents}
    else:
        named = {f"config[{index}]": one for index, one in enumerate(documents)}
    contents: dict[str, bytes] = {}
    faults: list[Fault] = []
    for name, document in named.items():
        try:
            text = json.dumps(document, ensure_ascii=False, allow_nan=False, default=_plain)
            contents[name] = _NOT_RAW_IN_YAML.sub(lambda found: f"\\u{ord(found[0]):04x}", text).encode()
        except (TypeError, ValueError, RecursionError) as error:
            faults.append(Fault(name, 1, f"a document holds text, numbers, booleans, lists and dicts: {error}"))
    return ConfigFiles(root, contents, tuple(faults))


def yaml_files(folder: Path) -> list[Path]:
    return [path for path in _entries(folder) if path.suffix.lower() in (".yaml", ".yml")]


def skill_files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob(_SKILL) if not path.parent.name.startswith(_IGNORED_PREFIXES))


def front_matter(name: str, content: bytes) -> tuple[str, str] | None:
    """Split a Markdown file into its front matter, with line numbers preserved, and its body."""
    before, *parts = _FENCE.split(file_text(name, content), maxsplit=2)
    if before.strip() or not parts:
        return None
    if len(parts) < 2:
        raise ConfigError([Fault(name, 1, 'the front matter never ends; close it with a line of "---"')])
    return before + parts[0], "\n".join(line.rstrip() for line in parts[1].strip().split("\n"))


def _plain(value: object) -> object:
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, PathLike):
        return fspath(value)
    raise TypeError(f"this one holds a {type(value).__name__}")


def _entries(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not path.name.startswith(_IGNORED_PREFIXES))


def read_file(path: Path, limit: int = MAX_FILE_BYTES) -> bytes:
    if path.stat().st_size > limit:
        raise OSError(f"a file may hold {MAX_FILE_BYTES >> 20} MiB, and all of them {MAX_TOTAL_BYTES >> 20} MiB")
    if not path.is_file():
        raise OSError("it is not a regular file")
    return path.read_bytes()
