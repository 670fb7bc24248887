"""Has values come back from PostgreSQL as they do from SQLite."""

from psycopg.abc import Buffer
from psycopg.adapt import AdaptersMap, Dumper, Loader


class _WholeNumber(Loader):
    """The sum of a BIGINT column, which is the only NUMERIC that we ask for."""

    def load(self, data: Buffer) -> int:
        return int(bytes(data))


class _TextIn(Dumper):
    """PostgreSQL's text has no NUL, so the bytes 0 and 1 are each spelled with two, which sort as they do."""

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
