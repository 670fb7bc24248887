"""`epicd-helper`: takes its socket from systemd, and logs to stderr."""

import argparse
import asyncio
import logging
import os
import socket
import sys
from pathlib import Path

from epicd.helper.peers import PidFile, Unit
from epicd.helper.service import Helper

_LISTEN_FD = 3  # as in sd_listen_fds(3)


def main() -> None:
    parser = argparse.ArgumentParser(prog="epicd-helper", description="Run root's listed commands for epicd.")
    parser.add_argument(
        "--config", type=Path, metavar="DIR", default="/etc/epicd", help="holds privileged.d (%(default)s)"
    )
    daemon = parser.add_mutually_exclusive_group()
    daemon.add_argument("--unit", default="epicd.service", help="the daemon's systemd unit (%(default)s)")
    daemon.add_argument("--pid-file", type=Path, metavar="PATH", help="a file of root's that holds the daemon's PID")
    options = parser.parse_args()

    if (os.environ.get("LISTEN_PID"), os.environ.get("LISTEN_FDS")) != (str(os.getpid()), "1"):
        sys.exit("epicd-helper: it needs one socket; start epicd-helper.socket, or use systemd-socket-activate")
    listener = socket.socket(fileno=_LISTEN_FD)
    listener.set_inheritable(False)
    if listener.family != socket.AF_UNIX or not listener.getsockopt(socket.SOL_SOCKET, socket.SO_ACCEPTCONN):
        sys.exit("epicd-helper: its socket must be a listening Unix socket, with Accept=no")
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    helper = Helper(
        options.config.absolute(), PidFile(options.pid_file.absolute()) if options.pid_file else Unit(options.unit)
    )
    asyncio.run(helper.serve(listener))
