"""Says why this process cannot read the log of a `tail` or `journal` trigger."""

import os
from pathlib import Path

from epicd.config.documents.log_triggers import JournalFilter
from epicd.config.documents.triggers import Trigger
from epicd.config.paths import find_program
from epicd.config.permissions import access_fault

_JOURNALS = (Path("/var/log/journal"), Path("/run/log/journal"))


def log_fault(trigger: Trigger, root: Path) -> str | None:
    if trigger.journal:
        return journal_fault(trigger.journal, root)
    return file_fault(root / trigger.tail) if trigger.tail else None


def file_fault(path: Path) -> str | None:
    if fault := access_fault(path, os.R_OK):
        return fault
    if not os.path.exists(path):  # noqa: PTH110 (it never raises)
        hint = "; a host without rsyslog has only the journal" if path.parent == Path("/var/log") else ""
        return f"there is no {path}{hint}"
    return None if path.is_file() else f"{path} is not a regular file"


def journalctl() -> str | None:
    return find_program("journalctl", Path(), {})


def journal_fault(wanted: JournalFilter, root: Path) -> str | None:
    """journalctl itself leaves out the files that it may not read, and carries on."""
    if not journalctl():
        return "there is no journalctl; on a host without systemd, use tail"
    tops, has_files = [root / wanted.directory] if wanted.directory else _JOURNALS, False
    for top in tops:
        try:
            for folder in (top, *(path for path in top.glob("*") if path.is_dir())):
                files = [path for path in folder.glob("*.journal") if not path.name.startswith("user-")]
                has_files |= bool(files)
                if fault := next(filter(None, (access_fault(path, os.R_OK) for path in (folder, *files[:1]))), None):
                    return fault
        except OSError as error:
            return access_fault(top, os.X_OK) or f"cannot read {top}: {error.strerror}"
    return None if has_files else f"there is no journal in {' or '.join(map(str, tops))}"
