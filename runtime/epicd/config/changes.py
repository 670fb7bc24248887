"""Which documents differ between two configurations."""

from epicd.config.snapshot import Snapshot


def changed_documents(old: Snapshot, new: Snapshot) -> dict[str, list[str]]:
    """Names only, such as `Agent/triage`, since a value may be a secret. A comment or a move is not a change."""
    before, after = _documents(old), _documents(new)
    return {
        "added": sorted(after.keys() - before.keys()),
        "changed": sorted(name for name in after.keys() & before.keys() if after[name] != before[name]),
        "removed": sorted(before.keys() - after.keys()),
    }


def _documents(config: Snapshot) -> dict[str, object]:
    found: dict[str, object] = {f"Skill/{name}": one.skill for name, one in config.skills.items()}
    for document in (one.document for one in config.placed):
        name = getattr(document, "name", None)
        found[f"{type(document).__name__}/{name}" if name else type(document).__name__] = document
    return found
