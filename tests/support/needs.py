"""Programs and privileges that some tests need. Without them a test is skipped, except in CI, where it fails."""

import os
import shutil
from pathlib import Path

import pytest
from tests.support.daemon import BIN


def program(name):
    places = [os.environ["PATH"], "/usr/sbin", str(BIN), str(BIN.parent / "node/node_modules/.bin")]
    places += sorted(map(str, Path("/usr/lib/postgresql").glob("*/bin")), reverse=True)
    return shutil.which(name, path=os.pathsep.join(places)) or lacking(f"{name} is not installed")


def node_package(name):
    path = BIN.parent / "node/node_modules" / name
    return path if path.exists() else lacking(f"npm's {name} is not installed")


def root():
    if os.geteuid() != 0:
        pytest.skip("only root can act as other users")


def lacking(reason):
    (pytest.fail if os.environ.get("EPICD_TEST_EVERYTHING") else pytest.skip)(reason)
