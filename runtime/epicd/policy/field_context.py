"""Names a value from its context: a neighbouring field, a heading, a flag or its container."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import Any, Protocol

from epicd.domain.names import words, wordset
from epicd.domain.tabular import headings_of, is_rows

DECLARED_SECRET = "\0sealed"  # the name of a value that its container declares secret
# The one-letter flag after which each of these programs takes a password.
PASSWORD_FLAGS = {
    "p": "sshpass|login|[a-z]+-keychain|mongo|mongosh|mongodump|mongorestore|useradd|usermod",
    "P": "sqlcmd|bcp|ipmitool|mosquitto_pub|mosquitto_sub|zip|unzip",
    "a": "redis-cli|https?",
    "c": "snmp(?:bulk)?(?:walk|get|set)",
    "A": "snmp(?:bulk)?(?:walk|get|set)",
    "k": "openssl",
    "N": "ssh-keygen",
    "X": "snmp(?:bulk)?(?:walk|get|set)",
    "w": "ldapsearch|ldapmodify|ldapadd|ldapdelete|ldapwhoami",
}
MYSQL = r"(?:mysql|mariadb)[\w-]*"
ORACLE = "sqlplus|sqlldr|expdp|impdp|rman"  # these take user/password@database

_NAMING = wordset("name key header field param parameter label variable var setting property attribute")
_NAMING |= {"k", "option", "id", "type", "env"}
_HOLDING = wordset("value values val v default")
_SECRET_TYPES = re.compile(r"(?i:secret|securestring|password|concealed|secret_text)|Opaque|kubernetes\.io/[\w-]+")
_SECRET_FLAGS = ("sensitive", "secret", "is_secret", "isSecret", "masked", "secure", "secured")
_TAKES_PASSWORD = {f"-{flag}": re.compile(rf"(?:.*/)?(?:{names})") for flag, names in PASSWORD_FLAGS.items()}
_LOGIN_FLAGS = ("-u", "-U", "--user", "--proxy-user", "--auth")
_LOGIN = re.compile(r"(?!\d+:)[^:\s]*:(?!//).+")
_ORACLE, _ORACLE_LOGIN = frozenset(ORACLE.split("|")), re.compile(r"\w+/[^\s@]+@.*")
_TITLE = re.compile(r"[^\W\d]+(?:[ ./-][^\W\d]+)*")
_COMMON_TITLES = wordset("name user username email id host role login account")

Name = str | tuple[str, ...]  # a field's name, or the headings of a row or of a list of rows


class FieldClassifier(Protocol):
    def key(self, name: str) -> bool: ...

    def holds(self, name: str, value: object, parent: str = "") -> bool: ...

    def spares(self, name: str, value: str) -> bool: ...


@dataclass(frozen=True)
class RedactingWalker:
    """Rebuilds a JSON value: `hide` replaces each sensitive value, and `clean` gets every other string."""

    kind: FieldClassifier
    clean: Callable[[str], str]
    hide: Callable[[Any], Any]

    def over(self, value: Any, name: Name = "", parent: str = "") -> Any:
        own = name if isinstance(name, str) else ""
        if own and self.kind.holds(own, value, parent):
            return self.hide(value)
        if isinstance(value, str):
            return value if self.kind.spares(own, value) else self.clean(value)
        if isinstance(value, dict):
            return self._record(value, own)
        if isinstance(value, list | tuple):
            names = self._of_items(list(value), name)
            return [
                # A record in a list has the list's name as its container's.
                self._record(item, own) if isinstance(item, dict) and not one else self.over(item, one)
                for item, one in zip(value, names, strict=True)
            ]
        return value

    def _record(self, record: dict[str, Any], parent: str) -> dict[str, Any]:
        given, rebuilt = self._of_fields(record), dict[str, Any]()
        for key, item in record.items():
            name = DECLARED_SECRET if parent == DECLARED_SECRET else given.get(key, key)
            if (shown := self.clean(key)) in rebuilt:  # two hidden keys must not become one record
                shown = f"{shown}#{len(rebuilt) + 1}"
            is_own = name is not key and self.kind.holds(key, item, parent)
            rebuilt[shown] = self.hide(item) if is_own else self.over(item, name, parent)
        return rebuilt

    def _of_fields(self, record: dict[str, Any]) -> dict[str, Name]:
        naming, holding = name_value_keys(tuple(record)) if len(record) <= 50 else ((), ())
        given: dict[str, Name] = {}
        if holding:
            said = (one for key in naming if isinstance(one := record[key], str) and len(one) <= 200)
            if name := next(filter(self.kind.key, said), None):
                given |= dict.fromkeys(holding, name)
        for key in ("data", "content"):  # these may hold whole documents, so only a value without spaces counts
            if isinstance(item := record.get(key), str) and " " not in item and naming:
                given[key] = next((one for label in naming if self.kind.key(one := str(record[label])[:200])), key)
        payload_keys = [*holding, *(key for key in ("data", "stringData", "payload") if key in record)]
        if payload_keys and self.kind.key(DECLARED_SECRET) and _declares_secret(record):
            given |= dict.fromkeys(payload_keys, DECLARED_SECRET)
        if "kty" in record and self.kind.key(DECLARED_SECRET):  # the private parts of a JSON Web Key
            given |= dict.fromkeys(("d", "p", "q", "dp", "dq", "qi", "k"), DECLARED_SECRET)
        if "secureJsonData" in record and self.kind.key(DECLARED_SECRET):  # Grafana's
            given["secureJsonData"] = DECLARED_SECRET
        if ("secret_id_accessor" in record or "AccessorID" in record) and self.kind.key(DECLARED_SECRET):
            given |= dict.fromkeys(
                ("secret_id", "SecretID"), DECLARED_SECRET
            )  # in Vault and Consul, this id is the credential
        if (rows := [key for key, item in record.items() if is_rows(item)]) and (headings := headings_of(record)):
            given |= dict.fromkeys(rows, headings)
        return given

    def _of_items(self, items: list[Any], name: Name) -> list[Name]:
        if name == DECLARED_SECRET or (isinstance(name, tuple) and name and is_rows(items)):
            return [name] * len(items)
        if isinstance(name, tuple) and name:
            row = dict(zip(name, items, strict=False))
            given = self._of_fields(row)
            return [*(given.get(one, one) for one in name), *[""] * len(items)][: len(items)]
        if is_rows(items):
            if len(items) > 1 and self._is_headings(items[0]):
                return ["", *[tuple(items[0])] * (len(items) - 1)]
            return [("", row[0]) if len(row) == 2 and isinstance(row[0], str) else "" for row in items]
        return list[Name](["", *_after_flags(items)])[: len(items)]

    def _is_headings(self, row: list[Any]) -> bool:
        if not all(isinstance(one, str) and _TITLE.fullmatch(one) for one in row):
            return False
        if len(row) == 2 and not self.kind.key(row[1]):  # the row may instead be the first name-value pair
            return self.kind.key(row[0]) and row[1].lower() in _COMMON_TITLES
        return any(map(self.kind.key, row))


@lru_cache(maxsize=1024)
def name_value_keys(keys: tuple[str, ...]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Splits out the keys or headings that may give a name, and those that may hold the named value."""
    last = {key: parts[-1] for key in keys if (parts := words(str(key)[:100]))}
    holding = tuple(key for key, word in last.items() if word in _HOLDING)
    return tuple(key for key, word in last.items() if word in _NAMING), holding


def _declares_secret(record: dict[str, Any]) -> bool:
    """A Kubernetes Secret, a Vault entry, an AWS SecureString, a sensitive Terraform output, and the like."""
    types = (record.get(key) for key in ("kind", "type", "Type"))
    metadata = record.get("metadata")
    flags = (one for flag in _SECRET_FLAGS if isinstance(one := record.get(flag), bool | str))
    return (
        any(isinstance(one, str) and _SECRET_TYPES.fullmatch(one) for one in types)
        or any(one in (True, "true", "True") for one in flags)
        or ("payload" in record and "/secrets/" in str(record.get("name")))
        or (isinstance(metadata, dict) and "deletion_time" in metadata)
    )


def _after_flags(items: list[Any]) -> Iterator[str]:
    """The name of each argument in a command line, taken from the flag before it."""
    flags = {one for one in items if isinstance(one, str) and one.startswith("-")}
    is_oracle = len(items) > 1 and isinstance(items[0], str) and items[0].rpartition("/")[2] in _ORACLE
    if not (flags or is_oracle):
        yield from [""] * len(items)
        return
    programs = [one for one in items[:8] if isinstance(one, str) and len(one) < 200]
    taking = {flag for flag in flags & _TAKES_PASSWORD.keys() if any(map(_TAKES_PASSWORD[flag].fullmatch, programs))}
    is_mysql = any(re.fullmatch(MYSQL, one.rpartition("/")[2]) for one in programs)
    for before, item in pairwise(items):
        flag, text = before if isinstance(before, str) else "", item if isinstance(item, str) else ""
        is_login = (flag in _LOGIN_FLAGS and _LOGIN.fullmatch(text)) or (is_oracle and _ORACLE_LOGIN.fullmatch(text))
        if text.startswith("-"):
            yield "password" if is_mysql and text.startswith("-p") and len(text) > 2 else ""
        elif flag in taking or is_login:
            yield "password"
        else:
            yield flag if flag.startswith("-") and "=" not in flag else ""
