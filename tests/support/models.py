"""The real local models, loaded once for each test process."""

import atexit
from functools import cache

from epicd.config.paths import cache_dir
from epicd.domain.models import ModelSettings
from epicd.models.local import LocalModels

MODEL = "hf:HuggingFaceTB/SmolLM2-135M-Instruct"


@cache
def loaded(model=MODEL, context=4096):
    models = LocalModels(cache_dir())
    models.load(ModelSettings(model, threads=1, context=context))
    assert models.status.state == "ready", models.status
    atexit.register(models.close)
    return models
