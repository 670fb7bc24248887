"""Reads the YAML or TOML front matter of a Markdown page line by line, so a malformed block does no harm."""

import re

_BLOCK = re.compile(
    r"\s*+(?:---[ \t]*\n(?P<yaml>.*?)^(?:---|\.\.\.)|\+\+\+[ \t]*\n(?P<toml>.*?)^\+\+\+)[ \t]*$", re.S | re.M
)
_FIELD = re.compile(r"""^([ \t]*+)["']?(\w[\w .-]{0,60}?)["']?[ \t]*+(?::(?=\s|$)|=)""")
_NOT_PROSE = re.compile(r"[\s#\]}-]|$|[\w-]+:")
_MOST = 20_000  # characters


def split(text: str) -> tuple[str, str]:
    """The front matter, if any, and the rest. Prose between two horizontal rules is not front matter."""
    if not (block := _BLOCK.match(text, 0, _MOST)):
        return "", text
    if (yaml := block["yaml"]) and yaml.strip():
        lines = yaml.split("\n")
        if not any(map(_FIELD.match, lines)) or not all(_FIELD.match(one) or _NOT_PROSE.match(one) for one in lines):
            return "", text
    return (yaml or block["toml"] or "").strip(), text[block.end() :]


def fields(front_matter: str) -> list[tuple[str, str]]:
    """Each key with its value on one line. A nested key follows the key that contains it."""
    lines, found = front_matter.split("\n"), []
    for at, line in enumerate(lines):
        if field := _FIELD.match(line):
            value = line[field.end() :].strip().lstrip("|>")
            for more in lines[at + 1 : at + 30]:
                if len(more) - len(more.lstrip()) <= len(field[1]) and not more.lstrip().startswith(("- ", "]")):
                    break
                value += f" {more.strip()}"
            found.append((field[2], value.removeprefix("- ").strip().removeprefix("- ").strip("\"'")))
    return [(key, value) for key, value in found if value]


def title(front_matter: str) -> str:
    return next((value for key, value in fields(front_matter) if key.lower() == "title"), "")
