import typer

from epicd.cli.calls import argument_lines, format_call, undo_time
from epicd.cli.options import Words
from epicd.cli.output import AsJson, fields, print_json, say, table


def plan(context: typer.Context, agent: str, request: Words, as_json: AsJson = False) -> None:
    """Show the shortlist, the first call and its sources for a request. Nothing runs."""
    planned = context.obj.post("/v1/plan", agent=agent, input=" ".join(request))
    if as_json:
        print_json(planned)
        return
    rows = ((f"{match['score']:.2f}", match["tool"]) for match in planned["shortlist"])
    table(("score", "tool"), rows, empty="The agent has no tools.")
    if planned["tool"] is None:
        say(f"\nNo call. {planned['message']}")
    else:
        say("\nThe call:")
        judged = [("confidence", f"{planned['confidence']:.2f}"), ("doubt", planned["doubt"])]
        undo = planned["undo"] and undo_time(planned["undo"])
        fields([("tool", planned["tool"]), *argument_lines(planned), ("undo", undo), *judged])
        for call in planned["calls"][1:]:
            say(f"Then {format_call(call)}")
