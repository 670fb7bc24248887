"""`python -m epicd.models.pull --cache DIR SPEC`: makes a model ready to load, and prints where its GGUF file is."""

import argparse
import fcntl
import json
import sys
from pathlib import Path

from epicd.config.paths import cache_dir
from epicd.domain.errors import ModelError
from epicd.domain.values import digest
from epicd.models import hub
from epicd.models.embeddings import MiniLM
from epicd.models.process import die_with_parent


def locate(spec: str, cache: Path) -> Path:
    """Where the model's GGUF file is, or will be once it has been pulled."""
    if spec.startswith("hf:"):
        repo, filename = _split(spec)
        return hub.cached_path(repo, filename, cache) if filename else cache / "converted" / f"{repo}.gguf"
    path = Path(spec).absolute()
    if path.is_dir():
        state = [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in sorted(path.glob("*.*"))]
        return cache / "converted" / f"{path.name}-{digest([str(path), state])[:16]}.gguf"
    if not path.is_file():
        raise ModelError(f"there is no model at {path}; give a GGUF file, hf:OWNER/REPO or hf:OWNER/REPO/FILE.gguf")
    return path


def pull(spec: str, cache: Path) -> Path:
    target = locate(spec, cache)
    if not target.is_file():
        repo, filename = _split(spec) if spec.startswith("hf:") else ("", "")
        if filename:
            hub.fetch(repo, filename, cache)
        else:
            _convert_once(_fetch_repository(repo, cache) if repo else Path(spec), target)
    with target.open("rb") as stream:
        if stream.read(4) != b"GGUF":
            raise ModelError(f"{target} is not a GGUF file")
    MiniLM.fetch(cache)
    return target


def _split(spec: str) -> tuple[str, str]:
    parts = spec.removeprefix("hf:").split("/")
    if len(parts) < 2 or {"", ".", ".."} & set(parts) or (parts[2:] and not spec.endswith(".gguf")):
        raise ModelError(f'"{spec}" is not a model\'s name; write hf:OWNER/REPO or hf:OWNER/REPO/FILE.gguf')
    return "/".join(parts[:2]), "/".join(parts[2:])


def _fetch_repository(repo: str, cache: Path) -> Path:
    from epicd.models.convert import check_architecture

    config = hub.fetch(repo, "config.json", cache)
    check_architecture(json.loads(config.read_bytes()))  # before the weights, which may be gigabytes
    hub.fetch(repo, "tokenizer.json", cache)
    if "chat_template" not in json.loads(hub.fetch(repo, "tokenizer_config.json", cache).read_bytes()):
        hub.fetch_optional(repo, "chat_template.jinja", cache)
    if hub.fetch_optional(repo, "model.safetensors", cache) is None:
        index = json.loads(hub.fetch(repo, "model.safetensors.index.json", cache).read_bytes())
        for shard in sorted(set(index["weight_map"].values())):
            hub.fetch(repo, shard, cache)
    return config.parent


def _convert_once(folder: Path, target: Path) -> None:
    from epicd.models.convert import convert

    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_suffix(".partial")
    with target.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if target.is_file():
            return
        print(f"converting {folder.name} to GGUF", file=sys.stderr)
        try:
            convert(folder, partial)
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)


def main() -> int:
    parser = argparse.ArgumentParser(prog="epicctl models pull", description="Fetch a model and those it works with.")
    parser.add_argument("spec", help="hf:OWNER/REPO, hf:OWNER/REPO/FILE.gguf, or a path; empty for only the helpers")
    parser.add_argument("--cache", type=Path, default=cache_dir())
    parser.add_argument("--attached", action="store_true", help="end when standard input is closed")
    options = parser.parse_args()
    if options.attached:
        die_with_parent()
    try:
        if options.spec:
            print(pull(options.spec, options.cache))
        else:
            MiniLM.fetch(options.cache)
    except ModelError as error:
        print(error, file=sys.stderr)
        return 1
    except (OSError, json.JSONDecodeError) as error:
        print(f"cannot pull {options.spec}: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
