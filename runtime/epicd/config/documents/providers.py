"""Settings of the models that plan and write answers, with their prices and budgets."""

import ipaddress
import os
import re
from contextlib import suppress
from datetime import timedelta
from importlib.util import find_spec
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, ValidationInfo, model_validator

from epicd.config import plugins
from epicd.config.documents.fields import AnyCase, Duration, Section, Url, checked_by
from epicd.config.documents.server import HeaderValue
from epicd.domain.endpoints import Endpoint
from epicd.domain.names import did_you_mean
from epicd.domain.values import canonical, value_fault

DEFAULT_MODEL = "hf:HuggingFaceTB/SmolLM2-1.7B-Instruct"
SMALL_MODEL = "hf:HuggingFaceTB/SmolLM2-135M-Instruct"  # for the demo and the tests
EMBEDDED = "llama.cpp"
SELF_HOSTED = {
    "ollama": "http://127.0.0.1:11434/v1",
    "vllm": "http://127.0.0.1:8000/v1",
    "llama-server": "http://127.0.0.1:8080/v1",
}
OVER_HTTP = {
    "openai": "https://api.openai.com/v1",
    "anthropic": "https://api.anthropic.com",
    **SELF_HOSTED,
    "openai-compatible": "",
}
_MAX_EXTRA_BODY = 16 << 10
_OWN_FIELDS = frozenset(
    "model messages system tools input stream stream_options n max_tokens max_completion_tokens encoding_format "
    "dimensions truncate shift num_ctx num_predict".split()
)


def default_model() -> str:
    return os.environ.get("EPICD_MODEL") or DEFAULT_MODEL


def check_model(text: str) -> None:
    if not text or (text.startswith("hf:") and not re.fullmatch(r"hf:[\w.-]+/[\w.-]+(/.+\.(?i:gguf))?", text)):
        raise ValueError("a model is the path of a GGUF file, hf:OWNER/REPO or hf:OWNER/REPO/FILE.gguf")


def _installed(name: str, info: ValidationInfo) -> str:
    if info.mode == "json":  # a stored run must stay readable after the package is uninstalled
        return name
    if name == "anthropic" and find_spec("anthropic") is None:
        raise ValueError('it needs the anthropic package; in a checkout, run: pip install ".[anthropic]"')
    if name not in (EMBEDDED, *OVER_HTTP) and name not in (others := plugins.installed(plugins.GENERATORS)):
        known = [EMBEDDED, *OVER_HTTP, *others]
        raise ValueError(f'there is no provider "{name}"{did_you_mean(name, known) or "; try " + ", ".join(known)}')
    return name


def _check_extra_body(fields: dict[str, Any]) -> None:
    if problem := value_fault(fields):
        raise ValueError(f"it {problem}")
    if len(canonical(fields)) > _MAX_EXTRA_BODY:
        raise ValueError(f"it is larger than {_MAX_EXTRA_BODY >> 10} KiB")
    if not isinstance(options := fields.get("options", {}), dict):
        raise ValueError("options is a mapping, such as {temperature: 0}")
    if taken := _OWN_FIELDS & {*fields, *options}:
        raise ValueError(f"the daemon sets {min(taken)}; for the limits, use max_tokens and context")


class Provider(Section):
    provider: Annotated[str, AnyCase, AfterValidator(_installed)]
    """`llama.cpp`, `openai`, `anthropic`, `ollama`, `vllm`, `llama-server`, `openai-compatible` or a plug-in."""
    model: str = ""
    """The provider's name for the model."""
    base_url: Url | None = None
    """The base URL of the API. The default is the provider's usual URL."""
    api_key: HeaderValue | None = Field(default=None, repr=False, exclude=True)
    """The provider's API key. It is never stored."""
    timeout: Duration = timedelta(seconds=60)
    """The time limit for one reply, including retries."""
    retries: int = Field(default=2, ge=0, le=10)
    """How many times to retry after a 429, a 5xx or a failed connection. `Retry-After` is honoured."""
    max_tokens: int = Field(default=4096, ge=1, le=1_000_000)
    """The maximum length of a reply, in tokens. Budgets reserve this amount for each request."""
    extra_body: Annotated[dict[str, Any], checked_by(_check_extra_body)] = Field(default={}, repr=False, exclude=True)
    """More fields for each request, named as in the provider's API, such as `{reasoning_effort: low}`."""

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if self.provider != EMBEDDED and not self.model:
            raise ValueError(f"{self.provider} needs a model")
        if self.provider in OVER_HTTP and not self.url:
            raise ValueError(f"{self.provider} needs a base_url")
        if self.provider == EMBEDDED and (self.base_url or self.api_key or self.extra_body):
            raise ValueError(
                "llama.cpp is the embedded model, and takes no base_url, api_key or extra_body; try llama-server"
            )
        return self

    @property
    def url(self) -> str:
        """Empty for the embedded model, and for a plug-in with no `base_url`."""
        url = self.base_url or OVER_HTTP.get(self.provider, "")
        return f"{url.rstrip('/')}/v1" if self.provider in SELF_HOSTED and not Endpoint.parse(url).path else url

    @property
    def on_this_host(self) -> bool:
        """False for a cloud vendor's API on loopback, since that is a proxy."""
        if self.provider not in SELF_HOSTED:
            return self.provider == EMBEDDED
        # Ollama forwards these to its own service, and any of the self-hosted providers may be pointed at Ollama.
        if re.search(r"(-|:\s*)cloud\s*$", self.model, re.IGNORECASE):
            return False
        host = Endpoint.parse(self.url).host
        with suppress(ValueError):
            return ipaddress.ip_address(host).is_loopback
        return host == "localhost"

    @property
    def ollama_list_url(self) -> str | None:
        """Where an Ollama on this host says which of its models it forwards."""
        is_ollama = self.on_this_host and self.url and (self.provider == "ollama" or ":11434/" in self.url)
        return self._ollama_url("tags") if is_ollama else None

    @property
    def ollama_chat_url(self) -> str | None:
        return self._ollama_url("chat") if self.provider == "ollama" else None

    def _ollama_url(self, route: str) -> str:
        return f"{re.sub(r'/(v1|api)$', '', self.url.rstrip('/'))}/api/{route}"

    @property
    def endpoints(self) -> list[str]:
        return [url for url in (self.url, self.ollama_list_url, self.ollama_chat_url) if url]

    @property
    def stated_context(self) -> int | None:
        """The context size, if the configuration gives one."""
        return None

    @property
    def identity(self) -> str:
        return f"{self.title} {self.url}"

    @property
    def is_plugin(self) -> bool:
        return self.provider not in (EMBEDDED, *OVER_HTTP)

    @property
    def title(self) -> str:
        return f"{self.provider} {self.model}".strip()


class Generator(Provider):
    evidence_tokens: int = Field(default=4000, ge=100, le=1_000_000)
    """The token limit for all tool results in a prompt. Longer results are excerpted."""
    context: int | None = Field(default=None, ge=512, le=1 << 20)
    """For `ollama`, the context size in tokens. The default is 16,384, doubled until the prompt and the reply fit."""
    images: bool = False
    """Send attached images to the model. Images cannot be pseudonymized."""
    cache: bool = True
    """Reuse the answer to an identical prompt for 5 minutes."""
    settings: dict[str, Any] = Field(default={}, repr=False, exclude=True)
    """The settings of a plug-in provider. They are never stored."""

    @model_validator(mode="after")
    def _suits_its_provider(self) -> Self:
        if self.provider == EMBEDDED and (self.model or self.images):
            raise ValueError("llama.cpp words answers with the orchestrator's model, and takes no model or images")
        if self.settings and not self.is_plugin:
            raise ValueError(f"settings is for a plug-in, and {self.provider} is built in")
        if self.context and self.provider != "ollama":
            raise ValueError(f"context is not a setting of {self.provider}")
        return self

    @property
    def stated_context(self) -> int | None:
        return self.context


class Orchestrator(Provider):
    provider: Annotated[str, AnyCase, AfterValidator(_installed)] = EMBEDDED
    """The embedded `llama.cpp`, or `ollama`, `vllm`, `llama-server`, `openai`, `anthropic`, `openai-compatible`."""
    model: str = DEFAULT_MODEL
    """For `llama.cpp`: a GGUF's path, `hf:OWNER/REPO/FILE.gguf`, or `hf:OWNER/REPO` for Llama safetensors."""
    off_host: bool = False
    """Allow a planner on another host. That planner sees the tools' names, descriptions and schemas."""
    threads: int | None = Field(default=None, ge=1, le=1024)
    """CPU threads for `llama.cpp`. The default depends on the machine's cores."""
    context: int = Field(default=4096, ge=512, le=1 << 20)
    """The context size in tokens. For providers other than `llama.cpp`, results are cut to half of this. If it is
    left out, `ollama` gets 16,384, doubled until the prompt and the reply fit."""
    gpu_layers: int = Field(default=0, ge=-1, le=4096)
    """Layers to put on a GPU, if `llama.cpp` was built for one; -1 for all."""

    @model_validator(mode="after")
    def _may_see_schemas(self) -> Self:
        embedded = self.provider == EMBEDDED
        foreign = {"timeout", "retries", "max_tokens", "off_host"} if embedded else {"threads", "gpu_layers"}
        if unused := foreign & self.model_fields_set:
            raise ValueError(f"{min(unused)} is not a setting of {self.provider}")
        if embedded:
            check_model(self.model)
        elif self.is_plugin:
            raise ValueError("a plug-in can word answers, but cannot plan")
        elif "model" not in self.model_fields_set:
            raise ValueError(f"{self.provider} needs a model")
        elif not self.on_this_host and not self.off_host:
            raise ValueError(
                "this planner is off this host and would see your tools' schemas; off_host: true allows it"
            )
        return self

    @property
    def stated_context(self) -> int | None:
        return self.context if "context" in self.model_fields_set else None


class Price(Section):
    input: float = Field(ge=0)
    """US dollars per million input tokens."""
    output: float = Field(ge=0)
    """US dollars per million output tokens."""
    cache_read: float | None = Field(default=None, ge=0)
    """US dollars per million tokens read from the provider's cache. The default is `input`."""
    cache_write: float | None = Field(default=None, ge=0)
    """US dollars per million tokens written to the provider's cache. The default is `input`."""


class Budget(Section):
    run: float | None = Field(default=None, ge=0)
    """US dollars per run or batch."""
    day: float | None = Field(default=None, ge=0)
    """US dollars per UTC day."""
    run_tokens: int | None = Field(default=None, ge=0)
    """Input and output tokens per run or batch."""
    day_tokens: int | None = Field(default=None, ge=0)
    """Input and output tokens per UTC day."""
    action: Annotated[Literal["abort", "warn"], AnyCase] = "abort"
    """Whether to stop, or only warn about, a request that could exceed a limit."""
