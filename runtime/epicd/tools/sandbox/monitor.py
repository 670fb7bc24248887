"""Measures a whole sandbox's resource use, since the kernel's limits apply to each process alone."""

import os
import re
from contextlib import ExitStack, suppress

from epicd.tools.descriptors import open_fd
from epicd.tools.sandbox.options import SCRATCH, SandboxSpec

_FIELD = re.compile(rb"^(\w+):\s+(\d+)", re.MULTILINE)


class ResourceMonitor:
    def __init__(self, pid: int, spec: SandboxSpec, stack: ExitStack) -> None:
        """`pid` is a sandbox process whose command has not begun. `stack` closes the descriptors opened here."""
        self._limits = spec.limits
        self._proc, self._root, *self._scratch = (
            stack.enter_context(open_fd(f"/proc/{pid}/root{name}")) for name in ("/proc", spec.view.root, *SCRATCH)
        )
        self.tmp = self._scratch[0]  # stays readable after the sandbox has ended
        self._free = _free(self._root)
        self._disk = min(spec.limits.disk, self._free // 2)  # the audit log may be on the same disk

    def exceeded_limit(self) -> str | None:
        pids = [name for name in os.listdir(self._proc) if name.isdigit()]  # noqa: PTH208
        states = [self._read(pid, "status") for pid in pids if pid != "1"]
        if sum(state.get(b"Threads", 0) for state in states) > self._limits.processes:
            return f"it started more than {self._limits.processes} processes and threads (sandbox.processes)"
        room = (self._limits.memory - sum(map(_used, self._scratch))) >> 10
        if room <= 0 or (sum(map(_resident, states)) > room and sum(map(self._proportional, pids)) > room):
            return f"it used more than {self._limits.memory.human_readable()} of memory (sandbox.memory)"
        # Other programs also fill the disk, and overwriting uses no space, so both counts must exceed the limit.
        if self._free - _free(self._root) > self._disk and sum(map(self._written, pids)) > self._disk:
            if self._disk < self._limits.disk:
                return "it took half of the space that was free on the disk"
            return f"it wrote more than {self._limits.disk.human_readable()} to the disk (sandbox.disk)"
        return None

    def _proportional(self, pid: str) -> int:
        """Proportional memory use. Slower than `_resident`, which counts a shared page once for each fork."""
        shares = self._read(pid, "smaps_rollup")
        if b"Pss_Anon" not in shares:
            return _resident(self._read(pid, "status"))
        return shares[b"Pss_Anon"] + shares[b"Pss_Shmem"] + shares[b"SwapPss"]

    def _written(self, pid: str) -> int:
        return self._read(pid, "io").get(b"write_bytes", 0)  # includes reaped children

    def _read(self, pid: str, name: str) -> dict[bytes, int]:
        with suppress(OSError), open_fd(f"{pid}/{name}", dir_fd=self._proc) as file:  # the process may have exited
            return {key: int(value) for key, value in _FIELD.findall(os.read(file, 1 << 16))}
        return {}


def _resident(state: dict[bytes, int]) -> int:
    return sum(state.get(key, 0) for key in (b"RssAnon", b"RssShmem", b"VmSwap", b"VmPTE"))


def _free(folder: int) -> int:
    disk = os.statvfs(folder)
    return disk.f_bavail * disk.f_frsize


def _used(folder: int) -> int:
    """An empty file takes about 1 KiB of the kernel's memory."""
    disk = os.statvfs(folder)
    return (disk.f_blocks - disk.f_bfree) * disk.f_frsize + ((disk.f_files - disk.f_ffree) << 10)
