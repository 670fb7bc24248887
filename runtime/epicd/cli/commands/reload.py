import typer

from epicd.cli.output import AsJson, show


def reload(context: typer.Context, as_json: AsJson = False) -> None:
    """Reload the configuration and its secrets. If there is a fault, the last good configuration stays active."""
    config = context.obj.post("/v1/reload")
    show(config, "\n".join([*config["warnings"], f"Reloaded: generation {config['generation']}."]), as_json=as_json)
