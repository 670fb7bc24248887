"""Lists the packs, and adds one to a configuration folder."""

import os
import secrets
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import yaml

from epicd.cli.commands.init import STARTER
from epicd.cli.packs import indicator
from epicd.config.faults import ConfigError
from epicd.config.files import ConfigFiles, read_files
from epicd.config.offline import load_offline
from epicd.config.snapshot import Snapshot
from epicd.domain.errors import ConflictError, InvalidError, NotFoundError
from epicd.domain.names import did_you_mean
from epicd.policy.policy_tests import failing_cases

_PACKS = Path(__file__).with_name("builtin")
# A running daemon may reload after any file. In this order each state is valid, and no tool lacks its policy.
_FOLDERS = ("runbooks", "policies.d", "servers.d", "privileged.d", "agents.d", "tests.d")


@dataclass(frozen=True)
class Pack:
    name: str
    summary: str
    next: Sequence[str]  # what the user has yet to do
    includes: Sequence[str] = ()  # other packs
    tokens: Sequence[str] = ()  # files that get a random secret

    @property
    def files(self) -> dict[str, str]:
        paths = (path for folder in _FOLDERS for path in sorted((_PACKS / self.name / folder).glob("*")))
        return {f"{path.parent.name}/{path.name}": path.read_text("utf-8") for path in paths}

    def is_in(self, root: Path) -> bool:
        return all((root / name).exists() for name in self.files if name.endswith(".yaml"))


def packs() -> dict[str, Pack]:
    manifests = {path.parent.name: path.read_text("utf-8") for path in sorted(_PACKS.glob("*/pack.yaml"))}
    return {name: Pack(name, **yaml.safe_load(text)) for name, text in manifests.items()}


def find(name: str) -> Pack:
    if (pack := packs().get(name.lower())) is None:
        hint = did_you_mean(name, packs()) or f"; there are {', '.join(packs())}"
        raise NotFoundError(f'there is no pack "{name}"{hint}')
    return pack


def add(pack: Pack, root: Path) -> list[str]:
    """Returns the files that it wrote. It writes nothing if a user's file is in the way, or the result has a fault."""
    if pack.is_in(root):
        raise ConflictError(f"{root} already has the pack {pack.name}")
    before = read_files(root)
    config = _load(before, "the configuration has a fault")
    files = {name: secrets.token_hex(24) + "\n" for name in pack.tokens if not (root / name).exists()}
    for one in (*(other for other in map(find, pack.includes) if not other.is_in(root)), pack):
        files |= indicator.fill(one.files, config.servers) if one.name == "indicator" else one.files
    for name, text in files.items():
        if os.path.lexists(root / name) and not _loses_nothing(root / name, name, text):
            raise ConflictError(f"{root / name} already exists, so nothing was written; move it away first")
    documents = {name: text.encode() for name, text in files.items() if name.endswith(".yaml")}
    _load(replace(before, contents=before.contents | documents), "the pack does not fit this configuration")
    _write(root, files, private=pack.tokens)
    return list(files)


def _loses_nothing(path: Path, name: str, text: str) -> bool:
    """The starter's ssh-guard is a sample, which the real one replaces unless it has been edited."""
    sample = STARTER / name
    return path.read_bytes() in (text.encode(), sample.read_bytes() if sample.exists() else None)


def _load(files: ConfigFiles, problem: str) -> Snapshot:
    """Offline, since the user who adds a pack may not have the daemon's secrets."""
    try:
        config = load_offline(files)
        if faults := failing_cases(config):
            raise ConfigError(faults)
    except ConfigError as error:
        raise InvalidError(f"{problem}, so nothing was written:\n{error}") from None
    return config


def _write(root: Path, files: Mapping[str, str], private: Sequence[str]) -> None:
    """Whatever the umask, whoever can read `root` can read the files, and only their owner can write them."""
    folder = root.stat()

    def give(path: Path, mode: int) -> None:
        with suppress(PermissionError):  # only root can give a file away
            os.chown(path, folder.st_uid, folder.st_gid)
        path.chmod(folder.st_mode & mode)

    drafts: dict[Path, Path] = {}
    try:
        for name, text in files.items():
            if not (path := root / name).parent.exists():
                path.parent.mkdir()
                give(path.parent, 0o755)
            (draft := path.with_name(f".{path.name}")).touch(0o600)
            drafts[draft] = path
            draft.write_text(text, "utf-8")
            give(draft, 0o640 if name in private else 0o644)
        for draft, path in drafts.items():
            draft.replace(path)
    finally:
        for draft in drafts:
            draft.unlink(missing_ok=True)
