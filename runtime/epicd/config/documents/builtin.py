"""The groups of built-in tools, and what each needs from the configuration."""

from dataclasses import dataclass
from importlib.util import find_spec

BUILTIN_PREFIX = "builtin:"  # in a policy, before the name of a built-in tool on any server


@dataclass(frozen=True)
class ToolGroupSpec:
    reads: tuple[str, ...] = ()  # the group's read-only tools
    keys: tuple[str, ...] = ()  # the Server keys that the group uses
    modules: tuple[str, ...] = ()  # the modules that `extra` installs
    extra: str = ""
    keeps_trust: tuple[str, ...] = ()  # tools whose results have the trust of what was stored, unless `trust` is set

    def missing_packages(self) -> str | None:
        absent = [name for name in self.modules if find_spec(name) is None]
        return f'{", ".join(absent)}; in a checkout, run: pip install ".[{self.extra}]"' if absent else None


GROUPS = {
    "files": ToolGroupSpec(("read_file", "list_files", "search_code"), ("root",)),
    "shell": ToolGroupSpec(("read_terminal",), ("root", "sandbox")),
    "git": ToolGroupSpec(("git_status", "git_diff", "git_log"), ("root", "sandbox", "git")),
    "web": ToolGroupSpec(("web_fetch",), ("web",), ("bs4", "lxml", "markdownify"), "web"),
    "mail": ToolGroupSpec((), ("mail",)),
    "calendar": ToolGroupSpec(
        ("list_events",), (), ("icalendar", "recurring_ical_events", "x_wr_timezone"), "calendar"
    ),
    "documents": ToolGroupSpec((), ("themes",), ("docx", "pptx", "typst", "markdown_it"), "documents"),
    "artifacts": ToolGroupSpec((), ("root",)),
    "discovery": ToolGroupSpec(("read_tool_doc", "read_tool_result", "load_skill")),
    "tables": ToolGroupSpec(("read_table",), ("root",)),
    "memory": ToolGroupSpec(("recall_memory",)),
    "state": ToolGroupSpec(
        ("get_key", "list_keys"), keeps_trust=("get_key", "list_keys", "set_key", "increment_key", "delete_key")
    ),
    "automations": ToolGroupSpec(("list_automations",)),
    "research": ToolGroupSpec(),
    "delegation": ToolGroupSpec(),
}
