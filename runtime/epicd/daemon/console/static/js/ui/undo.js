// The call that undoes another, and when it is due.

import { h } from "./dom.js";
import { exactDuration, moment } from "./format.js";
import { badge, runLink, when } from "./components.js";

export const callText = ({ tool, arguments: given }) =>
  h(
    "code.value",
    [tool, ...Object.entries(given).map(([name, value]) => `${name}=${JSON.stringify(value)}`)].join(" "),
  );

function plannedTime({ after, until }) {
  if (until) return `at ${moment(until)}`;
  return after ? `${exactDuration(after)} after it succeeds` : "only on request";
}

// Before its call has been sent.
export const plannedUndo = (undo) =>
  h(
    "p.undo",
    h("b", `Undone ${plannedTime(undo)}`),
    ", by ",
    callText(undo),
    undo.command_line && [", which runs ", h("code.value", undo.command_line.trim())],
  );

function due({ state, due_at }) {
  if (due_at) return ["Due ", when(due_at), `, at ${moment(due_at)}`];
  return { outstanding: "Only on request", failed: "The change still stands", pending: "Its call has not ended" }[
    state
  ];
}

export const storedUndo = (undo, ...more) =>
  h(
    "li",
    h("header", callText(undo), badge(undo.state)),
    h("p.muted", due(undo), undo.undo_run && !due(undo) && ["In ", runLink(undo.undo_run)], more),
    undo.reason && h("p.muted", undo.reason),
  );
