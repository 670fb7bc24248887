"""Adapters that make PostgreSQL return values as SQLite does."""

from psycopg.abc import Buffer
from psycopg.adapt import AdaptersMap, Dumper, Loader


class _WholeNumber(Loader):
    """The sum of a BIGINT column is the only NUMERIC that any query returns."""

    def load(self, data: Buffer) -> int:
        return int(bytes(data))


class _TextIn(Dumper):
    """PostgreSQL text cannot hold NUL, so the bytes 0 and 1 are each escaped as two bytes that sort the same."""

    def dump(self, obj: str) -> bytes:
        return obj.encode().replace(b"\1", b"\1\2").replace(b"\0", b"\1\1")


class _TextOut(Loader):
    def load(self, data: Buffer) -> str:
        text = str(data, "utf-8")
        return text.replace("\1\1", "\0").replace("\1\2", "\1") if "\1" in text else text


def adapt(adapters: AdaptersMap) -> None:
    adapters.register_loader("numeric", _WholeNumber)
    adapters.register_dumper(str, _TextIn)
    adapters.register_loader("text", _TextOut)
