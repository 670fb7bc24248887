"""`epicd`: runs in the foreground and logs to stderr."""

import argparse
import asyncio
import gc
import os
import sys
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

from epicd.config import paths
from epicd.domain.errors import EpicdError
from epicd.domain.text import escape_controls

if TYPE_CHECKING:
    from epicd.planner.service import Models


def parser() -> argparse.ArgumentParser:
    result = argparse.ArgumentParser(prog="epicd", description="Run AI agents unattended, behind one gate.")
    places = {
        "config": ("DIR", paths.config_dir(), "the folder that holds *.d/"),
        "state": ("DIR", paths.state_dir(), "where runs, keys and the audit log are kept"),
        "socket": ("PATH", paths.socket_path(), "the control socket"),
    }
    for name, (metavar, default, meaning) in places.items():
        result.add_argument(f"--{name}", type=Path, metavar=metavar, default=default, help=f"{meaning} ({default})")
    result.add_argument("--version", action="version", version=f"epicd {version('epicd')}")
    return result


def main(models: "Models | None" = None) -> None:
    options = parser().parse_args()

    # Vector searches are small, and spinning BLAS threads would take the model's cores.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(10_000)  # at the default of 700, a tenth of the start is spent collecting
    from epicd.daemon.service import serve  # after the options, so that --help is quick

    try:
        # Do not resolve symlinks: a link to the configuration may later point to a new folder.
        asyncio.run(serve(options.config.absolute(), options.state.absolute(), options.socket, models))
    except EpicdError as error:
        sys.exit("epicd: cannot start:\n" + escape_controls(str(error), keep="\n"))
