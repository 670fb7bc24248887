from pathlib import Path
from typing import Annotated

import typer

from epicd.cli.groups import list_command
from epicd.cli.options import Folder, config_folder
from epicd.cli.output import AsJson, print_json, say, show_table

app = typer.Typer(name="packs", help="List the ready configurations, and add one.")

Config = Annotated[
    Path | None, typer.Option(metavar="DIR", help="A configuration folder. The default is the daemon's.")
]


@list_command(app)
def packs(context: typer.Context, config: Config = None, as_json: AsJson = False) -> None:
    """List the packs, and which of them a configuration has. Needs no daemon."""
    from epicd.cli.packs import library

    root = config_folder(config)
    found = [{"name": one.name, "added": one.is_in(root), "summary": one.summary} for one in library.packs().values()]
    show_table(found, ("name", ("added", lambda one: "yes" * one["added"]), "summary"), "", as_json=as_json)


@app.command()
def add(
    context: typer.Context, name: str, folder: Folder = None, config: Config = None, as_json: AsJson = False
) -> None:
    """Copy a pack into a configuration, with its policy and its tests. Needs no daemon."""
    from epicd.cli.packs import library
    from epicd.config.files import check_folder

    pack, before = library.find(name), context.parent and context.parent.params["config"]
    check_folder(root := config_folder(folder or config or (Path(before) if before else None)))
    written = library.add(pack, root)
    if as_json:
        print_json({"folder": str(root), "files": written, "next": pack.next})
        return
    for file in written:
        say(f"wrote {root / file}")
    say("\n".join(["", *pack.next, "`epicctl doctor` names a missing program, group or helper."]))
