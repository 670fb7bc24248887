import pytest
import yaml
from tests.support.documents import loaded, runtime

from epicd.config.faults import ConfigError

CLUSTER = {"database": "postgresql://epicd:hunter%40two2@db.example.com/epicd", "temporal": "t.example.com:7233"}


def load(*documents, **changes):
    return loaded(yaml.safe_dump_all([runtime(cluster=CLUSTER | changes), *documents]))


def test_two_lines_are_enough_and_the_password_is_a_secret():
    config = load(node="Web-1")
    assert (config.runtime.cluster.temporal.address, config.runtime.cluster.name) == ("t.example.com:7233", "web-1")
    assert {"hunter%40two2", "hunter@two2"} <= config.secrets


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"database": "host=db password=hunter2"}, "write a URL"),
        ({"database": "postgresql://epicd:hunter2%zz@db/epicd"}, "percent-encoded"),
        ({"database": "postgresql://epicd:hunter2@db/epicd?sslmod=require"}, "write a URL"),
        ({"database": "postgresql://epicd:hunter@hunter@db/epicd"}, "percent-encoded"),
        ({"database": "postgresql://epicd:hunter/hunter@db/epicd"}, "percent-encoded"),
        ({"temporal": "t.example.com"}, "not a host and a port"),
        ({"temporal": {"address": "t:1", "key": "key.pem"}}, "certificate and key go together"),
        ({"node": "a b"}, "cannot name a node"),
        ({"timeout": "1s"}, "from 2s to 10m"),
    ],
)
def test_a_mistake_is_named_without_the_password(changes, message):
    with pytest.raises(ConfigError, match=message) as caught:
        load(**changes)
    assert "hunter" not in str(caught.value)


def test_servers_whose_host_matters_are_warned_of():
    files = {"kind": "Server", "name": "f", "builtin": "files"}
    assert "each node has its own workspaces" in str(*load(files).warnings)
    assert load(files | {"node": "a"}).warnings == ()
    assert "there is no cluster" in str(*loaded(yaml.safe_dump(files | {"node": "a"})).warnings)
