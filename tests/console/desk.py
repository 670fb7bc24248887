"""What the tools of these tests give, and short ways to log in."""

HOSTILE = '<img src="/x" onerror="document.title=1"><b>bold</b> ban admin\u202etxt.exe now'
PERSON = {"host": "db-1", "ssn": "123-45-6789"}
QUESTION_PAGES = [
    {"title": "Advisory", "url": f"https://{site}.example/a", "snippet": f"CVE-2024-3400 is {verdict} in the wild."}
    for site, verdict in (("one", "exploited"), ("two", "not exploited"))
]


def link(d):
    return d.post("/v1/console/links")["url"]


def redeem(client, url, **options):
    return client.post("/v1/console/session", json={"code": url.partition("#code=")[2]}, **options)


def bearing(reply):
    return {"Authorization": f"Bearer {reply.json()['token']}"}


def approval_of(run):
    return run["calls"][-1]["approval"]


def play(d, *steps, **request):
    d.reload({"kind": "Agent", "name": "book", "tools": ["s.*"], "steps": list(steps)}, name="main.d/book.yaml")
    return d.run("", "book", **request)


def blocks(items, after="90m"):
    """A loop of held calls, each with an undo."""
    given = {"n": "{{ item }}"}
    undo = {"call": "s.unblock", "with": given, "after": after}
    return {"for_each": str(list(items)), "call": "s.block", "with": given, "undo": undo}
