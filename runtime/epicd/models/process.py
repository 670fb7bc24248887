"""Shared by the model subprocesses: a minimal environment, and exit when the daemon exits."""

import os
import select
import threading

_NEEDED = ("PATH", "PYTHONPATH", "PYTHONHOME", "LANG", "TMPDIR", "LD_LIBRARY_PATH", "LLAMA_CPP_LIB_PATH")
_FOR_DEVICES = ("CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "GGML_")
_FOR_DOWNLOADS = ("HOME", "XDG_CACHE_HOME", "HF_", "SSL_CERT_", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY")


def environment(*, downloads: bool = False) -> dict[str, str]:
    prefixes = _FOR_DOWNLOADS if downloads else _FOR_DEVICES
    kept = {name: value for name, value in os.environ.items() if name in _NEEDED or name.upper().startswith(prefixes)}
    # By default a waiting thread spins for milliseconds, which on a busy machine starves the thread it waits for.
    return kept | {"OPENBLAS_NUM_THREADS": "1", "GOMP_SPINCOUNT": "2000"}


def die_with_parent() -> None:
    """Exits when stdin closes, even after `kill -9`. A parent-death signal would fire when the parent thread ends."""

    def watch() -> None:
        hangup = select.poll()
        hangup.register(0, select.POLLRDHUP)
        hangup.poll()
        os._exit(0)

    threading.Thread(target=watch, daemon=True).start()
