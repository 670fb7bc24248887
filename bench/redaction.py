"""Redaction's misses and false positives on the output of local programs, and its time at two sizes.

python -m bench.redaction [--show]
"""

import argparse
import os
import random
import re
import shutil
import string
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections import Counter
from itertools import cycle
from pathlib import Path

from bench import held_out_secrets as held_out
from tests.support.secret_forms import SECRET_FORMS

from epicd.policy.redaction import Redactor

ROOT = Path(__file__).parent.parent
PYTHON = sys.executable
VALUE = re.compile(r"\w+")
# Each command prints the fake secret $S in a different format.
PLANTING = [
    "env DB_PASSWORD=$S env",
    "env SECRET_KEY_BASE=$S env",
    "env DATABASE_URL=postgres://app:$S@db/app env",
    "export GITLAB_TOKEN=$S; bash -c 'export -p'",
    "env API_KEY=$S $PYTHON -c 'import os; print(dict(os.environ))'",
    "env SMTP_PASS=$S $PYTHON -c 'import os, json; print(json.dumps([dict(name=k, value=v) for k, v in os.environ.items()]))'",  # noqa: E501
    "git init -q .; git remote add origin https://ann:$S@example.com/r.git; git remote -v",
    'git config -f c http.extraHeader "Authorization: Basic $S"; git config -f c -l; cat c',
    "git config -f c sendemail.smtpPass $S; git config -f c -l; cat c",
    "printf 'protocol=https\\nhost=example.com\\nusername=ann\\npassword=%s\\n' $S | git credential fill",
    "PIP_INDEX_URL=https://ann:$S@example.com/simple $PYTHON -m pip config list",
    "sh -c 'ps -ww -o pid,args -p $$; :' tool --password $S",
    "sh -c 'ps -ww -o pid,args -p $$; :' curl -u admin:$S",
    "bash -xc ': mysql -uroot -p$S app' 2>&1",
    "$PYTHON -c 'import sys; print(sys.argv)' --token $S",
    "$PYTHON -c \"import http.cookies as c; print(c.SimpleCookie('sid=$S'))\"",
    "$PYTHON -c \"import yaml; print(yaml.dump(dict(kind='Secret', data=dict(a='$S'))))\"",
    "$PYTHON -c \"import subprocess as s; s.run(['false', '--secret', '$S'], check=True)\" 2>&1",
]
# Each command generates and prints a key.
MAKING = [
    "openssl genpkey -algorithm ed25519",
    "openssl ecparam -genkey -name prime256v1 -noout",
    "openssl passwd -6 x",
]
ORDINARY = {
    "env": ["env"],
    "git": [f"git -C {ROOT} log --stat -150", "git help -a", "git help -c", f"git -C {ROOT} ls-files -s"],
    "pip": [f"$PYTHON -m pip {words}" for words in ("list -v", "debug", "install --help", "list --format json")],
    "openssl": [
        "openssl list -public-key-algorithms -cipher-algorithms",
        "openssl ciphers -v",
        "openssl req -help 2>&1",
        "openssl storeutl -noout -text /etc/ssl/certs/ca-certificates.crt",
    ],
    "system": ["dpkg -l", "cat /var/lib/dpkg/status", "df -h", "lscpu", "ls -l /etc /usr/bin", "curl --help all"],
}
SHAPES = {
    "a log": "Mar  2 03:00:01 h sshd[1]: Failed password for root from 203.0.113.9 token=abcdefgh12345678\n",
    "one letter": "a",
    "unclosed fields": 'password: [{"phone": "://a:',
    "logins with no end": "login('a', radius net use x password for INSERT INTO t (password) VALUES (('a', ",
    "a table": "name,phone,password\n",
    "YAML pairs": "- name: DB_PASSWORD\n  value: abcdefgh\n",
}


def output(command):
    """Run the command in a clean environment, so that it cannot print a real secret."""
    with tempfile.TemporaryDirectory() as home:
        env = {"PATH": os.environ["PATH"], "HOME": home, "LANG": "C.UTF-8", "PYTHON": PYTHON}
        done = subprocess.run([shutil.which("sh"), "-c", command], cwd=home, env=env, capture_output=True, timeout=60)
    return done.stdout.decode(errors="replace")


def missed(redactor, show):
    chance = random.Random(18)

    def made_up():
        return "".join(chance.choices(string.ascii_letters, k=20) + chance.choices(string.digits, k=2))

    printed = [(secret, output(command.replace("$S", secret))) for command in PLANTING for secret in [made_up()]]
    printed += [(max(text.split(), key=len), text) for text in map(output, MAKING) if text]
    forms = [(secret, form.replace("@@", secret, 1)) for form in SECRET_FORMS for secret in [made_up()]]
    groups = {"printed by real programs": printed, "in the tests' forms": forms}
    for kind, values in (("generated", iter(made_up, None)), ("chosen by a person", cycle(held_out.PASSWORDS))):
        pairs = zip(held_out.FORMS, values, strict=False)
        groups[f"in held-out forms, {kind}"] = [(secret, form.replace("@@", secret, 1)) for form, secret in pairs]
    for title, cases in groups.items():
        cases = [(secret, text) for secret, text in cases if secret in text]  # a program may not be installed
        left = [text for secret, text in cases if secret in redactor.without_secrets(text)]
        print(f"secrets missed, {title}: {len(left)} of {len(cases)}")
        for text in left if show else ():
            print(f"  {text[:200]!r}")


def destroyed(redactor, show):
    texts = {name: list(map(output, commands)) for name, commands in ORDINARY.items()}
    metadata = sorted(Path(sysconfig.get_path("purelib")).glob("*.dist-info/METADATA"))
    texts["package metadata"] = [path.read_text(errors="replace") for path in metadata]
    patterns = ("*.conf", "login.defs", "pam.d/*", "security/*.conf", "ssl/openssl.cnf", "ssh/*_config", "services")
    public = [path for one in patterns for path in sorted(Path("/etc").glob(one)) if path.is_file()]
    texts["files in /etc"] = [path.read_text(errors="replace") for path in public if path.stat().st_mode & 0o004]
    changed = [shown for text in held_out.ORDINARY if (shown := redactor.without_either(text)) != text]
    print(f"held-out lines changed that only look like secrets: {len(changed)} of {len(held_out.ORDINARY)}")
    for text in changed if show else ():
        print(f"  {text[:200]!r}")
    all_lost = all_words = 0
    for name, some in texts.items():
        lost = words = 0
        for text in some:
            shown, before = redactor.without_either(text), Counter(VALUE.findall(text))
            words += before.total()
            lost += (before - Counter(VALUE.findall(shown))).total()
            kept = set(shown.split("\n"))
            for line in text.split("\n") if show and shown != text else ():
                if line not in kept:
                    print(f"  {line.strip()[:140]}")
        print(f"ordinary words destroyed in {name}: {lost} of {words:,}")
        all_lost, all_words = all_lost + lost, all_words + words
    print(f"ordinary words destroyed in all: {all_lost} of {all_words:,} ({all_lost / all_words:.3%})")


def times(redactor):
    def seconds(unit, size):
        text, started = unit * (size // len(unit)), time.process_time()
        redactor.without_either(text)
        return time.process_time() - started

    for title, unit in SHAPES.items():
        short, long = seconds(unit, 1_000_000), seconds(unit, 10_000_000)
        print(f"redact {title}: 1 MB in {short:.2f} s, 10 MB in {long:.2f} s, {long / short:.1f}x", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--show", action="store_true", help="print each miss and each changed line, and skip the times")
    given = parser.parse_args()
    missed(Redactor(), given.show)
    destroyed(Redactor(), given.show)
    if not given.show:
        times(Redactor())
