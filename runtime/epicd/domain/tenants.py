"""A tenant's workspace, calendar or automation is stored as TENANT.NAME. No name holds a dot, so none can spell it."""

import re

NO_TENANT = "remote"  # in place of one, in a bearer's name


def check_name(text: str) -> None:
    """ASCII, since it names folders, and so that no two tenants differ only by how their case folds."""
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,62}", text):
        raise ValueError('use up to 63 letters from a to z, digits, "_" and "-"')
    if text == NO_TENANT:
        raise ValueError(f'"{text}" marks the bearers who have no tenant; choose another name')


def qualified(tenant: str, name: str) -> str:
    """Also if it is that already. What the host's people name stays as it is."""
    return f"{tenant}.{visible_name(tenant, name)}" if tenant else name


def visible_name(tenant: str, stored: str) -> str:
    return stored.removeprefix(f"{tenant}.") if tenant else stored


def owner(stored: str) -> str:
    """Empty for the host's own."""
    return stored.partition(".")[0] if "." in stored else ""


def unqualified(stored: str) -> str:
    """As the configuration has it."""
    return stored.split(".", 1)[-1]
