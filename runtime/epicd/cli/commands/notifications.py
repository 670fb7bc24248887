import typer

from epicd.cli.client import route
from epicd.cli.groups import list_command
from epicd.cli.output import AsJson, Column, show, show_table

app = typer.Typer(name="notifications", help="List or test the notification channels.")


@list_command(app)
def notifications(context: typer.Context, as_json: AsJson = False) -> None:
    """List the channels and how many messages each has queued."""
    found = context.obj.get("/v1/notifications")
    columns: list[Column] = [
        "name",
        "kind",
        "format",
        ("on", lambda channel: ", ".join(channel["on"])),
        "waiting",
        "error",
    ]
    show_table(found, columns, "The Runtime has no notifications.", as_json=as_json)


@app.command()
def test(context: typer.Context, name: str, as_json: AsJson = False) -> None:
    """Send a test message to a channel now."""
    show(context.obj.post(route("notifications", name, "test")), f"{name} accepted the message.", as_json=as_json)
