"""Themes for documents: one YAML file each, in a folder that a Server names."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, ValidationError

from epicd.config import yaml12
from epicd.config.documents.fields import AnyCase, Section
from epicd.config.faults import ConfigError, Fault
from epicd.domain.errors import InvalidError, NotFoundError, os_errors_as
from epicd.domain.markdown import escape_invisible
from epicd.domain.names import did_you_mean

DEFAULT = "default"
MAX_THEME_BYTES, MAX_LOGO_BYTES = 64 << 10, 2 << 20
_IMAGE_MAGIC = (b"\x89PNG\r\n\x1a\n", b"\xff\xd8\xff")


def _color(text: str) -> str:
    if not (found := re.fullmatch(r"#?([0-9A-F]{6}|[0-9A-F]{3})", text.upper())):
        raise ValueError(f'"{text}" is not a colour; write it as "#1F4E79"')
    return found[1] if len(found[1]) == 6 else "".join(2 * digit for digit in found[1])


def _one_line(text: str) -> str:
    if escape_invisible(text := " ".join(text.split())) != text:
        raise ValueError("it holds a control character")
    return text


Color = Annotated[str, AfterValidator(_color)]
Line = Annotated[str, Field(max_length=80), AfterValidator(_one_line)]


class Theme(Section):
    accent: Color = "1F4E79"
    """The colour of titles, headings and the heads of tables."""
    text: Color = "1F2328"
    """The colour of other text."""
    font: Line = ""
    """A font family."""
    code_font: Line = ""
    """The family for code."""
    font_size: float = Field(default=10, ge=8, le=14)
    """In points, on pages. Slides have their own."""
    paper: Annotated[Literal["a4", "letter"], AnyCase] = "a4"
    """The size of a page."""
    header: Line = ""
    """At the top of each page and slide, such as TLP:AMBER."""
    footer: Line = ""
    """At the foot of each, in place of the title."""
    logo: str = ""
    """A PNG or JPEG file, to go above the title. A relative path starts at the theme's folder."""


def find(folders: Sequence[Path], name: str | None) -> tuple[Theme, bytes]:
    """The first theme of that name in `folders`, and its logo. The name is never used to build a path."""
    files = {path.stem.casefold(): path for folder in reversed(folders) for path in files_in(folder)}
    wanted = (name or DEFAULT).casefold()
    if wanted in files:
        return read(files[wanted])
    if wanted == DEFAULT:
        return Theme(), b""
    hint = did_you_mean(wanted, files) or f"; the themes are: {', '.join(sorted({DEFAULT, *files}))}"
    raise NotFoundError(f'there is no theme "{name}"{hint}')


def files_in(folder: Path) -> list[Path]:
    with os_errors_as(InvalidError, f"cannot read the folder of themes {folder}"):
        return sorted(one for one in folder.iterdir() if one.suffix.lower() in (".yaml", ".yml") and one.name[0] != ".")


def read(path: Path) -> tuple[Theme, bytes]:
    """Raises ConfigError."""

    def fault(message: str, line: int = 1) -> Fault:
        return Fault(f"{path.parent.name}/{path.name}", line, message)

    try:
        nodes = yaml12.parse(fault("").file, _content(path, MAX_THEME_BYTES)) or [yaml12.YamlNode(1, {})]
    except ValueError as error:
        raise ConfigError([fault(str(error))]) from None
    if len(nodes) > 1 or not isinstance(keys := nodes[0].value, dict):
        raise ConfigError([fault('a theme is one mapping, such as accent: "#1F4E79"', nodes[-1].line)])
    faults = [fault(problem, node.line) for key, node in keys.items() if (problem := _key_fault(key, node))]
    if faults:
        raise ConfigError(faults)
    try:
        # Use the values as typed, since YAML takes 003366 and 1E3456 for numbers.
        theme = Theme.model_validate({key: node.written for key, node in keys.items()})
        logo = _content(path.parent / theme.logo, MAX_LOGO_BYTES) if theme.logo else b""
        if theme.logo and not logo.startswith(_IMAGE_MAGIC):
            raise ValueError(f"{theme.logo} is not a PNG or a JPEG")
    except ValidationError as invalid:
        messages = {str(one["loc"][0]): one["msg"].removeprefix("Value error, ") for one in invalid.errors()}
        raise ConfigError([fault(f"{key}: {text}", keys[key].line) for key, text in messages.items()]) from None
    except ValueError as error:
        raise ConfigError([fault(f"logo: {error}", keys["logo"].line)]) from None
    return theme, logo


def _key_fault(key: str, node: yaml12.YamlNode) -> str | None:
    if key not in (known := Theme.model_fields):
        return f'unknown key "{key}" in a theme' + (did_you_mean(key, known) or f"; the keys are {', '.join(known)}")
    if node.value is None:
        return f'{key} has no value; quote one that begins with "#", or remove the line'
    return f"{key} takes one value; quote text that holds a colon" if isinstance(node.value, dict | list) else None


def _content(path: Path, limit: int) -> bytes:
    if not path.is_file():
        raise ValueError(f"{path.name} is not a file in {path.parent}")
    with os_errors_as(ValueError, f"cannot read {path.name}"), path.open("rb") as file:
        content = file.read(limit + 1)
    if len(content) > limit:
        raise ValueError(f"{path.name} is larger than {limit >> 10} KiB")
    return content
