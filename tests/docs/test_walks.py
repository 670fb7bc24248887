"""The tutorials, typed into bash on a terminal, with the real model and real servers.

Each `sh` block is run. A `text` block after it is all that it prints, with `…` for anything and any id for an id.
A `yaml` block is saved under the name in its first line.
"""

import os
import pty
import re
import signal
import subprocess
import tempfile
import termios
from contextlib import contextmanager
from pathlib import Path

import pytest
from tests.docs.pages import blocks
from tests.support import needs
from tests.support.daemon import BIN

from epicd.config.paths import cache_dir

ID = re.compile(r"\b((?:run|approval)-[0-9a-f]{16})\b")
ANSWER = re.compile(r"(?<=\[l\]ater: )\w\n")
DONE, FAILED = "<the block is done>", "<a command failed>"


@contextmanager
def terminal(home):
    """Gives a function that runs a script, with keys typed ahead, and returns what it printed."""
    ours, theirs = pty.openpty()
    modes = termios.tcgetattr(theirs)
    modes[1] &= ~termios.OPOST
    modes[3] &= ~termios.ECHO
    termios.tcsetattr(theirs, termios.TCSANOW, modes)
    env = {name: value for name, value in os.environ.items() if not name.startswith("XDG_")} | {
        "HOME": str(home),
        "PATH": f"{BIN}:{os.environ['PATH']}",
        "EPICD_CACHE": str(cache_dir()),
        "EPICD_SOCKET": str(home / "socket"),  # or epicctl would turn to this machine's service, if it has one
    }
    source, sink = os.pipe()
    ends = {"stdin": theirs, "stdout": theirs, "stderr": theirs, "pass_fds": [source]}
    bash = subprocess.Popen(["bash", f"/dev/fd/{source}"], cwd=home, env=env, start_new_session=True, **ends)
    os.close(theirs)
    os.close(source)

    def run(script, keys=""):
        os.write(ours, keys.encode())
        os.write(sink, f"{script}\necho '{DONE}'\n".encode())
        printed = b""
        while not printed.endswith(f"{DONE}\n".encode()):
            printed += os.read(ours, 1 << 16)
        return printed.decode().removesuffix(f"{DONE}\n")

    try:
        run(f"trap \"echo '{FAILED}'\" ERR")
        yield run
    finally:
        os.killpg(bash.pid, signal.SIGKILL)
        bash.wait()
        os.close(ours)
        os.close(sink)


def compare(shown, printed):
    """The real id for each one that is shown."""
    pattern = ID.pattern.join(re.escape(part) for part in ID.split(ANSWER.sub("", shown))[::2])
    first, *others = re.split(r"(?:\\ )*…(?:\\\n)?", pattern)
    # Atomic, or a page that is wrong takes minutes to fail.
    pieces = [first, *(f"(?>.*?{one})" for one in others[:-1]), *(f".*{one}" for one in others[-1:])]
    found = re.fullmatch("".join(pieces), printed, re.DOTALL)
    assert found, f"The page shows:\n{shown}\nIt printed:\n{printed}"
    return dict(zip(ID.findall(shown), found.groups(), strict=True))


def test_other_output_is_found_out():
    for printed in ("a\nc\nmore\n", "b\nc\n", "a\n"):
        with pytest.raises(AssertionError):
            compare("a\n…\nc\n", printed)


@pytest.mark.parametrize("page", ["README.md", "docs/tutorials/first-agent.md"])
def test_a_page_does_what_it_shows(page):
    needs.program("git")
    steps, ids = blocks("sh", "text", "yaml", pages=[page]), {}
    with tempfile.TemporaryDirectory(prefix="epicd-") as home, terminal(Path(home)) as run:
        Path(home, ".venv").symlink_to(BIN.parent)
        for step, after in zip(steps, [*steps[1:], None], strict=True):
            if step.language == "yaml":
                assert run(f"cat > {step.text.split()[1]} <<'END'\n{step.text}END") == ""
            elif step.language == "sh" and not step.text.startswith("make "):  # cli/test_real_model.py has the demo
                shown = after.text if after and after.language == "text" else None
                printed = run(ID.sub(lambda one: ids[one[0]], step.text), "".join(ANSWER.findall(shown or "")))
                assert FAILED not in printed or "epicctl: " in (shown or ""), f"{step.place}:\n{printed}"
                ids.update(compare(shown or "…", printed.replace(f"{FAILED}\n", "")))
