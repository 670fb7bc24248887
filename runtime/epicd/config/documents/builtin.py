"""The groups of built-in tools, as far as the configuration has to know them."""

from dataclasses import dataclass
from importlib.util import find_spec

BUILTIN_PREFIX = "builtin:"  # in a policy, before the name of a built-in tool on any server


@dataclass(frozen=True)
class Group:
    reads: tuple[str, ...] = ()  # its tools that change nothing
    keys: tuple[str, ...] = ()  # the keys of a Server that it reads
    modules: tuple[str, ...] = ()  # what its extra installs
    extra: str = ""

    def lack(self) -> str | None:
        absent = [name for name in self.modules if find_spec(name) is None]
        return f'{", ".join(absent)}; in a checkout, run: pip install ".[{self.extra}]"' if absent else None


GROUPS = {
    "files": Group(("read_file", "list_files", "search_code"), ("root",)),
    "shell": Group(("read_terminal",), ("root", "sandbox")),
    "git": Group(("git_status", "git_diff", "git_log"), ("root", "sandbox", "git")),
    "web": Group(("web_fetch",), ("web",), ("bs4", "lxml", "markdownify"), "web"),
    "mail": Group((), ("mail",)),
    "calendar": Group(("list_events",), (), ("icalendar", "recurring_ical_events", "x_wr_timezone"), "calendar"),
    "documents": Group((), ("themes",), ("docx", "pptx", "typst", "markdown_it"), "documents"),
    "artifacts": Group((), ("root",)),
    "discovery": Group(("read_tool_doc", "read_tool_result", "load_skill")),
    "tables": Group(("read_table",), ("root",)),
    "memory": Group(("recall_memory",)),
    "automations": Group(("list_automations",)),
    "research": Group(),
    "delegation": Group(),
}
