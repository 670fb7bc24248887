"""A tenant's workspace, calendar or automation is stored as TENANT.NAME. Names hold no dot, so none can forge this."""

import re

NO_TENANT = "remote"  # stands for the tenant in the name of a bearer who has none


def check_name(text: str) -> None:
    """Allows only lower-case ASCII, since tenants name folders and must not collide under case folding."""
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,62}", text):
        raise ValueError('use up to 63 letters from a to z, digits, "_" and "-"')
    if text == NO_TENANT:
        raise ValueError(f'"{text}" marks the bearers who have no tenant; choose another name')


def qualified(tenant: str, name: str) -> str:
    """Adds the tenant's prefix, unless the name already has it or the caller has no tenant."""
    return f"{tenant}.{visible_name(tenant, name)}" if tenant else name


def visible_name(tenant: str, stored: str) -> str:
    return stored.removeprefix(f"{tenant}.") if tenant else stored


def owner(stored: str) -> str:
    """Returns the tenant of a stored name, or "" for the host's own."""
    return stored.partition(".")[0] if "." in stored else ""


def unqualified(stored: str) -> str:
    """Returns the name as the configuration spells it."""
    return stored.split(".", 1)[-1]
