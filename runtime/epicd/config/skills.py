"""Reads `SKILL.md` files in the Agent Skills format. Other products' extensions cause only warnings."""

import json
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePath

from epicd.config import skill_steps, yaml12
from epicd.config.documents.agent import Agent
from epicd.config.faults import ConfigError, Fault
from epicd.config.files import front_matter
from epicd.config.validation import SourceDocument, of_kind
from epicd.config.yaml12 import YamlNode
from epicd.domain.names import did_you_mean, glob_matches, words
from epicd.domain.skills import Skill
from epicd.domain.values import value_fault

MAX_SKILLS = 1000
MAX_BYTES = 256 << 10
_MAX_LENGTH = {"description": 1024, "compatibility": 500}
_KEYS = ("name", "description", "allowed-tools", "license", "compatibility", "metadata", "disable-model-invocation")
_NAME = re.compile(r"\w[\w-]{0,63}")
_PROPER_NAME = re.compile(r"[^\W_]+(-[^\W_]+)*")
_UNQUOTED = re.compile(r"""^(description|compatibility|argument-hint|when_to_use): +([^\s"'|>].*)$""", re.MULTILINE)
_ENTRY = re.compile(r"[^\s,(]+(?:\([^()]*\))?")
_FOREIGN_TOOLS = {
    "Read": "read_file",
    "Grep": "search_code",
    "Glob": "search_code",
    "Write": "write_file",
    "Edit": "edit_file",
    "Bash": "execute_command",
    "WebFetch": "web_fetch",
    "Skill": "load_skill",
}


@dataclass(frozen=True)
class SkillFile:
    skill: Skill
    file: str  # from the configuration's root
    license: str | None
    compatibility: str | None
    metadata: Mapping[str, str]
    by_name_only: bool


def read_skills(
    contents: Mapping[str, bytes], servers: Collection[str]
) -> tuple[dict[str, SkillFile], list[Fault], list[Fault]]:
    """The skills by name, the faults and the warnings."""
    found: dict[str, SkillFile] = {}
    faults: list[Fault] = []
    warnings: list[Fault] = []
    for count, (file, content) in enumerate(contents.items()):
        if count == MAX_SKILLS:
            faults.append(Fault(file, 1, f"there may be {MAX_SKILLS} skills"))
            break
        try:
            reader = _Reader(file, content)
            one = reader.read(servers)
        except ConfigError as error:
            faults += error.faults
            continue
        warnings += reader.warnings
        if (first := found.setdefault(one.skill.name, one)) is not one:
            problem = f'the skill "{one.skill.name}" is already in {first.file}; rename one'
            faults += reader.fault("name", problem).faults
    return found, faults, warnings


def unknown_skill_warnings(documents: Sequence[SourceDocument], skills: Collection[str]) -> Iterator[Fault]:
    for placed, agent in of_kind(documents, Agent):
        for index, glob in enumerate(agent.skills):
            if not any(glob_matches(glob.lower(), name) for name in skills):
                hint = did_you_mean(glob, skills) or "; a skill is skills.d/NAME/SKILL.md"
                yield placed.fault(("skills", index), f'warning: no skill "{glob}"{hint}')


class _Reader:
    def __init__(self, file: str, content: bytes) -> None:
        self._file = file
        self._keys: dict[str, YamlNode] = {}
        self.warnings: list[Fault] = []
        if len(content) > MAX_BYTES:
            raise self.fault("", f"a skill may hold {MAX_BYTES >> 10} KiB; move the details to files beside it")
        if (parts := front_matter(file, content)) is None:
            raise self.fault("", 'a skill begins with its name and description, between two lines of "---"')
        head, self._body = parts
        nodes = self._parse(head)
        if len(nodes) != 1 or not isinstance(nodes[0].value, dict):
            raise self.fault("", 'the front matter must be keys with values, such as "description: ..."')
        if problem := value_fault([nodes[0].plain(), self._body]):
            raise self.fault("", f"this file {problem}")
        for key, node in nodes[0].value.items():
            self._add_key(key, node)

    def read(self, servers: Collection[str]) -> SkillFile:
        if not (description := self._text("description")):
            raise self.fault("description", 'a skill needs a "description": what it does, and when to use it')
        steps, loose = skill_steps.steps_in(self._body)
        if len(steps) > skill_steps.MAX_STEPS:
            self._warn("", f"it has over {skill_steps.MAX_STEPS} steps, so the embedded planner follows none of them")
            steps = ()
        skill = Skill(self._name(), description, self._body, self._tools(servers), steps, loose)
        by_name_only = (self._text("disable-model-invocation") or "").lower() in ("true", "yes")
        texts = self._text("license"), self._text("compatibility")
        return SkillFile(skill, self._file, *texts, self._metadata(), by_name_only)

    def fault(self, key: str, message: str) -> ConfigError:
        return ConfigError([Fault(self._file, self._line(key), message)])

    def _warn(self, key: str, message: str) -> None:
        self.warnings.append(Fault(self._file, self._line(key), f"warning: {message}"))

    def _line(self, key: str) -> int:
        return self._keys[key].line if key in self._keys else 1

    def _parse(self, head: str) -> list[YamlNode]:
        try:
            return yaml12.parse(self._file, head)
        except ConfigError as error:  # other products take "description: Use when: ..." without quotes
            nodes = yaml12.parse(
                self._file, _UNQUOTED.sub(lambda one: f"{one[1]}: {json.dumps(one[2], ensure_ascii=False)}", head)
            )
            self.warnings.append(Fault(self._file, error.faults[0].line, "warning: this value should be in quotes"))
            return nodes

    def _add_key(self, written: str, node: YamlNode) -> None:
        key = "-".join(words(written))
        key = "allowed-tools" if key == "tools" else key
        if key in self._keys:
            raise ConfigError([Fault(self._file, node.line, f'"{key}" is already set on line {self._line(key)}')])
        self._keys[key] = node
        if key not in _KEYS:
            hint = "" if key.startswith("dis") else did_you_mean(key, _KEYS)
            if "allowed-tools" in hint:  # ignoring the key would leave the agent with all its tools
                raise self.fault(key, f'unknown key "{written}"{hint}')
            self._warn(key, f'the key "{written}" has no effect here{hint}')

    def _text(self, key: str) -> str | None:
        node = self._keys.get(key)
        if node is None or node.value is None:
            return None
        if isinstance(node.value, dict | list):
            if key in ("name", "description"):
                raise self.fault(key, f"{key} must be text; put it in quotes")
            self._warn(key, f"{key} should be text")
            return None
        text = " ".join(node.written.split())
        if len(text) > _MAX_LENGTH.get(key, len(text)):
            self._warn(key, f"{key} should have at most {_MAX_LENGTH[key]} characters")
        return text

    def _name(self) -> str:
        given, folder = self._text("name"), PurePath(self._file).parent.name
        name = next((one.lower() for one in (given or "", folder) if _NAME.fullmatch(one)), None)
        if name is None:
            raise self.fault("name", 'a skill needs a "name" of up to 64 letters, digits and "-"')
        if not given == folder == name or not _PROPER_NAME.fullmatch(name):
            self._warn("name", f'name should be the folder\'s, in lower case with hyphens; here it goes by "{name}"')
        return name

    def _metadata(self) -> dict[str, str]:
        node = self._keys.get("metadata")
        if node and isinstance(node.value, dict):
            return {key: one.written or json.dumps(one.plain()) for key, one in node.value.items()}
        if node and node.value is not None:
            self._warn("metadata", "metadata should be a mapping, such as {author: me}")
        return {}

    def _tools(self, servers: Collection[str]) -> tuple[str, ...] | None:
        if (node := self._keys.get("allowed-tools")) is None:
            return None
        items = node.value if isinstance(node.value, list) else [node]
        if not all(isinstance(item.value, str) for item in items):
            raise self.fault("allowed-tools", "allowed-tools names tools, such as logs.* firewall.block_ip; [] is none")
        globs = []
        for entry in (entry for item in items for entry in _ENTRY.findall(item.written)):
            glob = _glob(entry, servers)
            server = glob.partition(".")[0]
            if "(" in glob:
                self._warn("allowed-tools", f"{entry} allows nothing: a limit on arguments is for a Policy to set")
                continue
            if "*" not in server and server not in servers:
                self._warn("allowed-tools", f'no Server "{server}"{did_you_mean(server, servers)}')
            globs.append(glob)
        return tuple(dict.fromkeys(globs))


def _glob(entry: str, servers: Collection[str]) -> str:
    if entry.startswith("mcp__"):
        server, _, name = entry.removeprefix("mcp__").partition("__")
        return f"{server}.{name or '*'}"
    if "." in entry or entry == "*":
        return entry
    return f"{entry}.*" if entry in servers else f"*.{_FOREIGN_TOOLS.get(entry, entry)}"
