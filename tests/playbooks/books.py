"""A daemon with one wire server, on which a test plays a playbook."""

from tests.support.daemon import Daemon, eventually
from tests.support.documents import TIERS, TOOLS, agent, policy

FAIL = {"do": "fail"}


def call(tool, id=None, **arguments):
    return {"call": f"s.{tool}", "with": arguments} | ({"id": id} if id else {})


def made(run):
    return [(one["tool"].removeprefix("s."), one["state"]) for one in run["calls"]]


class Books(Daemon):
    def configure(self, *rules, runtime=None, **server):
        tools = [*TOOLS, "get", "unblock", "release", "tag", "untag", "put"]
        tiers = TIERS | {"auto": [*TIERS["auto"], "s.tag", "s.untag", "s.put", "s.release"]}
        documents = [self.wire(tools=tools, idempotent=["put"], **server), agent(), policy(*rules, tiers=tiers)]
        self.write(*documents, *filter(None, [runtime]))
        if self.process:
            self.post("/v1/reload")
        return self

    def play(self, *steps, others=(), settings=None, **request):
        self.reload(agent("book", steps=list(steps), **settings or {}), *others, name="books.d/book.yaml")
        return self.run(request.pop("input", ""), agent="book", **request)

    def now(self, run):
        return self.get(f"/v1/runs/{run['id']}")

    def ended(self, run):
        return eventually(lambda: (found := self.now(run))["ended_at"] and found)

    def sent(self, key=None):
        return [arguments.get(key) if key else tool for tool, arguments in self.effects()]

    def approvals(self, run):
        return [one["approval"] for one in run["calls"] if one.get("approval")]

    def undo_states(self, run):
        return [undo["state"] for undo in self.now(run)["undos"]]
