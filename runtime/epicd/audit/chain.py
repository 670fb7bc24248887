"""The line format of an audit record. The hash covers the bytes of the JSON line, without the hash field."""

from hashlib import sha256
from json.encoder import encode_basestring_ascii as quoted

from epicd.domain.records import Record

VERSION = 1
GENESIS = "0" * 64


def _hashed_prefix(r: Record) -> str:
    return (
        f'{{"v":{r.v},"seq":{r.seq},"prev":{quoted(r.prev)},"time":{quoted(r.time)},"type":{quoted(r.type)},'
        f'"actor":{quoted(r.actor)},"run":{quoted(r.run)},"agent":{quoted(r.agent)},"tool":{quoted(r.tool)},'
        f'"tier":{quoted(r.tier)},"data":{r.data}'
    )


def with_hash(record: Record) -> Record:
    return Record(*record[:-1], sha256(f"{_hashed_prefix(record)}}}".encode()).hexdigest())


def line(record: Record) -> bytes:
    return f'{_hashed_prefix(record)},"hash":{quoted(record.hash)}}}\n'.encode()
