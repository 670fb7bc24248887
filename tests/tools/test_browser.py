import select
import socket
from base64 import b64decode
from contextlib import closing
from pathlib import Path
from sqlite3 import connect

import pytest
from tests.support import needs
from tests.support.daemon import Daemon, eventually, is_alive, result
from tests.support.documents import agent, runtime
from tests.tools.outposts import EVERYTHING, Site, ending, moved

SCRIPT = {"content-type": "text/javascript"}


@pytest.fixture(scope="module")
def home():
    with Site() as site:
        yield site


@pytest.fixture(scope="module")
def friend():
    with Site() as site:
        yield site


@pytest.fixture(scope="module")
def daemon(tmp_path_factory, home, friend):
    web = {"headers": {site.url: {"X-Team": "blue"} for site in (home, friend)}}
    web["browser"], _ = needs.program("chromium"), needs.program("bwrap")
    with Daemon(tmp_path_factory.mktemp("browser"), scripted=True) as daemon:
        yield daemon.write(
            runtime(endpoints=[f"{home.url}/in", friend.url]),
            {"kind": "Server", "name": "web", "builtin": "web", "web": web, "timeout": "2m"},
            {"kind": "Server", "name": "lacking", "builtin": "web", "web": {"browser": "no-such-browser"}},
            agent(),
            EVERYTHING,
        ).start()


@pytest.fixture
def stranger():
    """A port that is off the list. Not one connection or datagram may come to it."""
    with socket.create_server(("127.0.0.1", 0)) as tcp, socket.socket(type=socket.SOCK_DGRAM) as udp:
        udp.bind(tcp.getsockname())
        yield f"127.0.0.1:{tcp.getsockname()[1]}"
        assert select.select([tcp, udp], [], [], 0)[0] == []


def navigate(daemon, url, **more):
    return daemon.call("web.browser_navigate", {"url": url, **more}, wait=150)


def children(daemon):
    tasks = Path(f"/proc/{daemon.process.pid}/task")
    return [pid for task in tasks.iterdir() for pid in (task / "children").read_text().split()]


def test_a_page_runs_its_scripts_and_reaches_nothing_off_the_list(daemon, home, friend, stranger):
    own_file = daemon.folder / "note.txt"
    own_file.write_text("of the host")
    home.pages |= {
        "/in/start": (302, {"location": "/in/page", "set-cookie": "seen=1"}, b""),
        "/in/data": lambda request: (200, {}, f"Zoë {request.headers['cookie']} {request.body.decode()}".encode()),
        "/in/bounce": moved(f"http://{stranger}/bounced"),
        "/in/frame": f'<img src="http://{stranger}/framed">',
        "/in/worker.js": (200, SCRIPT, f"fetch('http://{stranger}/worked').catch(() => postMessage(1))".encode()),
        "/in/page": f"""<title>Board</title>
            <link rel=preconnect href="http://{stranger}"><link rel=prefetch href="http://{stranger}/prefetched">
            <img src="http://{stranger}/image"><img src="/in/bounce"><img src="/out/image">
            <iframe src="/in/frame"></iframe><iframe src="http://{stranger}/frame"></iframe>
            <a download href="http://{stranger}/download"></a>
            <script type=module>
            const ended = (thing, event) => new Promise(done => thing.addEventListener(event, done));
            const peer = new RTCPeerConnection({{iceServers: [{{urls: "stun:{stranger}"}}]}});
            peer.createDataChannel("x");
            await peer.setLocalDescription();
            alert("in the way");
            navigator.sendBeacon("http://{stranger}/beacon");
            window.open("http://{stranger}/window");
            await Promise.allSettled([
                fetch("http://{stranger}/fetched"),
                fetch("{friend.url}/act", {{method: "POST"}}),
                ended(new WebSocket("ws://{stranger}/socket"), "close"),
                ended(new Worker("/in/worker.js"), "message"),
            ]);
            const file = await fetch("{own_file.as_uri()}").then(reply => reply.text(), () => "no file");
            const data = await (await fetch("/in/data", {{method: "POST", body: "posted"}})).text();
            document.body.innerHTML = `<h2 id=done>${{data}}, ${{file}}, online ${{navigator.onLine}}</h2>`;
            </script>""",
    }
    before = children(daemon)
    run = navigate(daemon, home.url + "/in/start", screenshot=True, wait_for="#done")
    assert ending(run) == ("succeeded", None)
    page = result(run)
    assert (page["status"], page["url"], page["title"]) == (200, home.url + "/in/page", "Board")
    assert page["text"] == "# Board\n\n## Zoë seen=1 posted, no file, online true"
    stopped = {"image", "bounced", "frame", "framed", "fetched", "worked", "beacon", "socket", "prefetched"}
    assert stopped <= {url.rpartition("/")[2] for url in page["blocked"] if stranger in url}
    assert all(request.path.startswith("/in/") for request in home.requests)
    assert [one.headers["x-team"] for one in (*home.asked("/in/data"), *friend.requests)] == ["blue", None]
    with closing(connect(daemon.state / "epicd.db")) as store:
        [(picture,)] = store.execute("SELECT content FROM contents")
    assert b64decode(picture).startswith(b"\x89PNG") and len(b64decode(picture)) == page["screenshot"]["size"]
    eventually(lambda: not [pid for pid in children(daemon) if pid not in before and is_alive(pid)])


def test_a_page_that_leaves_the_list_after_a_write_of_its_own_is_unknown(daemon, home, stranger):
    home.pages |= {
        "/in/form": '<form method=post action="/in/submit"></form><script>document.forms[0].submit()</script>',
        "/in/submit": moved(f"http://{stranger}/", 307),
    }
    state, reason = ending(navigate(daemon, home.url + "/in/form"))
    assert state == "unknown" and "a redirect was not followed" in reason and len(home.asked("/in/submit")) == 1


@pytest.mark.parametrize(("method", "state"), [("GET", "failed"), ("POST", "unknown")])
def test_cancelling_a_run_ends_its_visit(daemon, home, method, state):
    path, before = f"/in/asked-by-{method}", children(daemon)
    home.pages["/in/endless"] = f"<script>fetch('{path}', {{method: '{method}'}})</script>"
    run = daemon.call("web.browser_navigate", {"url": home.url + "/in/endless", "wait_for": "#never"}, wait=0)
    eventually(lambda: home.asked(path))
    run = daemon.post(f"/v1/runs/{run['id']}/cancel", wait=20)
    assert (run["state"], ending(run)[0]) == ("cancelled", state)
    assert "its run was cancelled" in ending(run)[1]
    eventually(lambda: not [pid for pid in children(daemon) if pid not in before and is_alive(pid)])


def test_a_download_is_not_a_page(daemon, home):
    home.pages["/in/file"] = (200, {"content-type": "application/zip", "content-disposition": "attachment"}, b"PK")
    state, reason = ending(navigate(daemon, home.url + "/in/file"))
    assert state == "failed" and "is a download" in reason


def test_a_missing_browser_is_named(daemon, home):
    state, reason = ending(daemon.call("lacking.browser_navigate", {"url": home.url + "/in/page"}))
    assert state == "failed" and "no-such-browser" in reason and "apt install chromium" in reason
