from tests.support.daemon import epicctl


def add(daemon, name):
    """Beside the starter's policy, as a new user has it."""
    if not (daemon.config / "policies.d").exists():
        epicctl("init", daemon.config, check=True)
        for sample in ("runtime", "servers", "triage", "ssh-guard"):
            (daemon.config / f"agents.d/{sample}.yaml").unlink()
    done = epicctl("packs", "add", name, daemon.config)
    assert done.returncode == 0, done.stderr
    return daemon


def edit(daemon, name, old, new):
    path = daemon.config / name
    assert path.read_text().count(old) == 1
    path.write_text(path.read_text().replace(old, new))
