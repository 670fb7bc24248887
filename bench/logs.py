"""A `tail` trigger beside fail2ban, and under a million addresses: `python -m bench.logs [PART...]`.

Both follow an empty file, to which the generated log is then added. Both block an address by running `sh`, which adds
the address to a file. Nothing touches a firewall or the network.
"""

import ipaddress
import random
import shutil
import statistics
import subprocess
import tempfile
import time
from contextlib import contextmanager
from datetime import datetime
from functools import partial
from pathlib import Path

from bench.interference import expect
from bench.parts import chosen
from tests.support.daemon import Daemon, eventually
from tests.support.documents import agent, policy

LINES, ATTACKERS, STRAYS, COUNT = 1_000_000, 200, 40_000, 5
PATTERN = r"sshd\[\d+\]: Failed password for .* from %s port \d+ ssh2$"
NOISE = [
    "CRON[{n}]: pam_unix(cron:session): session opened for user root(uid=0) by (uid=0)",
    "sshd[{n}]: Accepted publickey for deploy from 192.0.2.10 port {n} ssh2: ED25519 SHA256:2nWkLJr0aQ7s",
    "sshd[{n}]: pam_unix(sshd:session): session closed for user deploy",
    "systemd-logind[411]: New session {n} of user deploy.",
    "sudo:   deploy : TTY=pts/0 ; PWD=/home/deploy ; USER=root ; COMMAND=/usr/bin/systemctl status nginx",
]


def address(number):
    """From the ranges that are set aside for benchmarks and for documentation."""
    return str(
        ipaddress.ip_address("198.18.0.1") + number
        if number < 100_000
        else ipaddress.ip_address("2001:db8::1") + number
    )


def failed(number):
    return (
        f"sshd[{number % 30000 + 2}]: Failed password for root from {address(number)} port {number % 50000 + 1024} ssh2"
    )


def append(folder, messages):
    start = f"{datetime.now().astimezone().isoformat()} host "
    text = "".join(f"{start}{message}\n" for message in messages).encode()
    with (folder / "auth.log").open("ab") as log:
        started = time.perf_counter()
        log.write(text)
    return started


def blocked(folder):
    return set((folder / "blocked").read_text().split())


def seconds_to_block(folder, messages, numbers):
    wanted, started = set(map(address, numbers)), append(folder, messages)
    while not wanted <= blocked(folder):
        time.sleep(0.002 if len(messages) < 100 else 0.05)
        assert time.perf_counter() - started < 3600, "the addresses were not blocked"
    return time.perf_counter() - started


def peak_megabytes(pid):
    return int(Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0]) / 1000


@contextmanager
def epicd(folder):
    trigger = {
        "tail": str(folder / "auth.log"),
        "match": PATTERN % r"(?P<ip>\S+)",
        "threshold": {"count": COUNT, "within": "1h", "by": "ip"},
        "key": "event.ip",
    }
    block = {
        "description": "Block an address.",
        "effect": "write",
        "parameters": {"ip": {"description": "The address.", "format": "ip", "required": True}},
        "run": ["sh", "-c", f'echo "$1" >> {folder}/blocked', "sh", "{{ args.ip }}"],
    }
    guard = agent(steps=[{"call": "f.block", "with": {"ip": "{{ event.ip }}"}}], triggers=[trigger])
    with Daemon(folder / "epicd", scripted=True) as d:
        d.write({"kind": "Server", "name": "f", "commands": {"block": block}}, policy(tiers={"auto": ["f.*"]}), guard)
        yield d.start().process.pid


@contextmanager
def fail2ban(folder, *, stock):
    """With its own sshd filter, or with only the pattern that epicd has."""
    stock_files = Path(shutil.which("fail2ban-server")).parents[2] / "etc/fail2ban"
    for part in ("filter.d", "action.d"):
        shutil.copytree(stock_files / part, folder / part)
    files = {
        "fail2ban.conf": f"[Definition]\nloglevel = INFO\nlogtarget = {folder}/log\nsyslogsocket = auto\n"
        f"allowipv6 = yes\nsocket = {folder}/socket\npidfile = {folder}/pid\ndbfile = {folder}/db\ndbpurgeage = 1d\n",
        "filter.d/same.conf": f"[Definition]\nfailregex = {PATTERN % '<ADDR>'}\n",
        "action.d/note.conf": f"[Definition]\nactionban = echo <ip> >> {folder}/blocked\n",
        "jail.conf": f"[bench]\nenabled = true\nfilter = {'sshd' if stock else 'same'}\naction = note\n"
        f"backend = pyinotify\nlogpath = {folder}/auth.log\nmaxretry = {COUNT}\nfindtime = 1h\nbantime = 1h\n"
        "usedns = no\nignoreself = false\n",
    }
    for name, text in files.items():
        (folder / name).write_text(text)
    with subprocess.Popen(["fail2ban-server", "-c", folder, "-xf", "start"], stdout=subprocess.DEVNULL) as process:
        try:
            eventually(lambda: (folder / "log").exists() and "Jail 'bench' started" in (folder / "log").read_text())
            yield process.pid
        finally:
            process.kill()


@contextmanager
def following(program):
    with tempfile.TemporaryDirectory() as name:
        for file in ("auth.log", "blocked"):
            Path(name, file).touch()
        with program(Path(name)) as pid:
            yield Path(name), pid


def generated():
    """The strays stay one failure short. The last attacker's lines end the log, so its block shows that all is read."""
    chance = random.Random(1)
    messages = [failed(number) for number in range(1, ATTACKERS) for _ in range(chance.randint(COUNT, 2 * COUNT - 1))]
    messages += [failed(ATTACKERS + number) for number in range(STRAYS)] * (COUNT - 1)
    # No other line has a failure's process id, since fail2ban's filter would join the two.
    messages += [
        chance.choice(NOISE).format(n=chance.randint(40000, 60000)) for _ in range(LINES - COUNT - len(messages))
    ]
    chance.shuffle(messages)
    return messages + [failed(0)] * COUNT


def compare():
    if not shutil.which("fail2ban-server"):
        print("skipped: `apt install fail2ban python3-pyinotify` for the comparison")
        return
    programs = {
        "epicd": epicd,
        "fail2ban with the same pattern": partial(fail2ban, stock=False),
        "fail2ban with its sshd filter": partial(fail2ban, stock=True),
    }
    for name, program in programs.items():
        with following(program) as (folder, pid):
            seconds = seconds_to_block(folder, generated(), range(ATTACKERS))
            expect(blocked(folder), set(map(address, range(ATTACKERS))))
            print(
                f"{name}: the same {ATTACKERS} addresses, {LINES / seconds:,.0f} lines/s, {peak_megabytes(pid):.0f} MB"
            )


def latency():
    if not shutil.which("fail2ban-server"):
        return
    chance, delays = random.Random(1), {"epicd": [], "fail2ban": []}
    with following(epicd) as ours, following(partial(fail2ban, stock=False)) as theirs:
        for number in range(40):
            for (folder, _), taken in zip((ours, theirs), delays.values(), strict=True):
                append(folder, [failed(number)] * (COUNT - 1))
                time.sleep(chance.uniform(0.3, 1.3))  # so that the deciding line falls anywhere in a polling period
                taken.append(1000 * seconds_to_block(folder, [failed(number)], [number]))
    for name, taken in delays.items():
        print(f"{name}, deciding line to block: median {statistics.median(taken):.0f} ms, worst {max(taken):.0f} ms")


def addresses():
    with following(epicd) as (folder, pid):
        for first, last in ((1000, 101_000), (101_000, 1_001_000)):
            messages = [*map(failed, range(first, last)), *[failed(last % 997)] * COUNT]
            seconds = seconds_to_block(folder, messages, [last % 997])
            size = sum(path.stat().st_size for path in (folder / "epicd/state").glob("epicd.db*")) / 1e6
            print(
                f"{last - 1000:,} addresses: {peak_megabytes(pid):.0f} MB of memory, {size:.0f} MB in the store, "
                f"{len(messages) / seconds:,.0f} lines/s"
            )


def main():
    for part in chosen((compare, latency, addresses), __doc__):
        part()


if __name__ == "__main__":
    main()
