"""The process that holds llama.cpp. Its stdin is a socket, with one line of JSON for each request and reply."""

import json
import socket
from dataclasses import asdict, is_dataclass
from typing import Any

from epicd.domain.errors import ConflictError, EpicdError
from epicd.domain.models import ModelPrompt, ModelSettings
from epicd.models.process import die_with_parent


def main() -> None:
    die_with_parent()

    from llama_cpp._logger import set_verbose

    from epicd.models.engine import LlamaEngine

    set_verbose(False)
    channel = socket.socket(fileno=0)
    lines = channel.makefile("rb")

    def send(message: object) -> None:
        channel.sendall(json.dumps(message).encode() + b"\n")

    def progress(tokens: int) -> None:
        send({"progress": tokens})  # after each batch; the daemon answers whether to go on
        if not json.loads(lines.readline()):
            raise ConflictError("the model was told to stop")

    engine = None
    for line in lines:
        operation, *arguments = json.loads(line)
        try:
            if operation == "load":
                engine = LlamaEngine(arguments[0], ModelSettings(**arguments[1]), progress)
                result: Any = engine.complete(ModelPrompt("", ["Hello"]), 1)  # Fail early on an unsupported CPU.
            elif operation in ("choose", "write", "generate", "likelihood", "complete"):
                result = getattr(engine, operation)(ModelPrompt(**arguments[0]), *arguments[1:])
            else:
                result = getattr(engine, operation)(*arguments)
            send({"result": asdict(result) if is_dataclass(result) and not isinstance(result, type) else result})
        except EpicdError as error:
            send({"error": str(error), "code": error.code})


if __name__ == "__main__":
    main()
