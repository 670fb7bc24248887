"""Short ways to write commands."""


def command(*run, effect="read", parameters=None, **more):
    described = {name: {"description": "One.", **one} for name, one in (parameters or {}).items()}
    return {"description": "Does it.", "effect": effect, "parameters": described, "run": list(run), **more}


def script(text, *arguments, **more):
    return command("sh", "-c", text, "sh", *arguments, **more)


def server(name="c", *, commands, **more):
    return {"kind": "Server", "name": name, "commands": commands, **more}


def faults(daemon):
    return [one["text"] for one in daemon.get("/v1/doctor") if (one["topic"], one["level"]) == ("commands", "fault")]
