"""What every scripted daemon would otherwise do for itself before it reads its configuration."""

import gc
import os
from importlib import import_module

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
for name in (
    "tests.support.scripted",
    "epicd.daemon.service",
    "openai",
    "anthropic",
    *os.environ.get("EPICD_TEST_PRELOAD", "").split(),
):
    import_module(name)
for kind in import_module("epicd.config.documents").KINDS.values():
    kind.model_rebuild()
gc.freeze()
