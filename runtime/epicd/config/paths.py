"""Default locations: systemd's directories for the service, and XDG directories for a user."""

import os
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path

SERVICE_SOCKET = Path("/run/epicd/epicd.sock")
SERVICE_CONFIG = Path("/etc/epicd")


def config_dir() -> Path:
    return _given("CONFIGURATION_DIRECTORY") or _xdg("XDG_CONFIG_HOME", ".config")


def state_dir() -> Path:
    return _given("STATE_DIRECTORY") or _xdg("XDG_STATE_HOME", ".local/state")


def cache_dir() -> Path:
    return _given("EPICD_CACHE") or _given("CACHE_DIRECTORY") or _xdg("XDG_CACHE_HOME", ".cache")


def socket_path() -> Path:
    runtime = _given("XDG_RUNTIME_DIR")
    folder = _given("RUNTIME_DIRECTORY") or (runtime / "epicd" if runtime else state_dir())
    return _given("EPICD_SOCKET") or folder / "epicd.sock"


def helper_socket() -> Path:
    return _given("EPICD_HELPER_SOCKET") or Path("/run/epicd-helper.sock")


def program_path() -> str:
    """The search path for servers' programs: PATH, then the folder of this Python."""
    return os.pathsep.join([os.environ.get("PATH", os.defpath), str(Path(sys.executable).parent)])


def find_program(program: str, folder: Path, env: Mapping[str, str]) -> str | None:
    """Resolve a program as it would be for a server that starts in `folder` with `env`."""
    return shutil.which(str(folder / program) if "/" in program else program, path=env.get("PATH", program_path()))


def _given(variable: str) -> Path | None:
    value = os.environ.get(variable)
    return Path(value) if value else None


def _xdg(variable: str, fallback: str) -> Path:
    return (_given(variable) or _home() / fallback) / "epicd"


def _home() -> Path:
    """A user with no account and no HOME gets a folder that does not exist, so only a default that is used fails."""
    try:
        return Path.home()
    except RuntimeError:
        return Path("/nonexistent")
