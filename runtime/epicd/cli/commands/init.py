import json
import shlex
from pathlib import Path
from typing import Annotated

import typer

from epicd.cli.options import Folder
from epicd.cli.output import AsJson, print_json, say
from epicd.config import paths
from epicd.domain.errors import ConflictError

STARTER = Path(__file__).parent.parent / "starter"
_MODELS = {
    "qwen3-1.7b": "hf:Qwen/Qwen3-1.7B-GGUF/Qwen3-1.7B-Q8_0.gguf",
    "qwen3-4b": "hf:Qwen/Qwen3-4B-GGUF/Qwen3-4B-Q4_K_M.gguf",
}
_MODEL_HELP = (
    "qwen3-1.7b or qwen3-4b, which score higher on BFCL; or a GGUF path or hf: name. The default is SmolLM2-1.7B."
)


def init(
    folder: Folder = None, model: Annotated[str | None, typer.Option(help=_MODEL_HELP)] = None, as_json: AsJson = False
) -> None:
    """Write a starter configuration. Needs no daemon."""
    target = folder or paths.config_dir()
    written = write_starter(target, model)
    if as_json:
        print_json({"folder": str(target), "files": written})
        return
    for name in written:
        say(f"wrote {target / name}")
    if model and model.lower() in _MODELS:
        say("This model's figures are its publisher's or BFCL's; `epicctl eval` scores it on your own cases.")
    say(f"\nStart it with `epicd --config {shlex.quote(str(target))}`, then try:")
    say('  epicctl run triage "Which addresses have failed logins?"')


def write_starter(target: Path, model: str | None = None) -> list[str]:
    """Writes nothing if a file would be overwritten."""
    from epicd.config.documents.providers import DEFAULT_MODEL, check_model
    from epicd.config.schemas import schema_files

    files = {str(path.relative_to(STARTER)): path.read_text("utf-8") for path in sorted(STARTER.glob("*.d/*.yaml"))}
    if model:
        model = _MODELS.get(model.lower(), model)
        if not model.startswith("hf:") and not model.lower().endswith(".gguf"):
            raise typer.BadParameter(f"--model takes {', '.join(_MODELS)}, a GGUF file's path or an hf: name")
        try:
            check_model(model)
        except ValueError as error:
            raise typer.BadParameter(str(error)) from None
        quoted = json.dumps(model if model.startswith("hf:") else str(Path(model).absolute()), ensure_ascii=False)
        runtime = "agents.d/runtime.yaml"
        files[runtime] = files[runtime].replace(f"# model: {DEFAULT_MODEL}", f"model: {quoted}")
    files["schemas/epicd.schema.json"] = schema_files()["epicd.schema.json"]
    if taken := [name for name in files if (target / name).exists()]:
        raise ConflictError(f"{target / taken[0]} already exists, so nothing was written; choose a new folder")
    for name, text in files.items():
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        (target / name).write_text(text, "utf-8")
    return list(files)
