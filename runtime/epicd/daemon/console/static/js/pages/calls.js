// A run's calls. Each is drawn again only when it changes, so a result that is being read stays open.

import { whenChanged } from "../polling.js";
import { diff } from "../ui/diff.js";
import { add, fill, h } from "../ui/dom.js";
import { bytes, sentence } from "../ui/format.js";
import { badge, fold, longText, note, prose, runLink } from "../ui/components.js";
import { origin } from "../ui/sources.js";

function call(one, run) {
  const argument = ([name, value]) =>
    h(
      "li",
      h("code.name", name),
      longText(JSON.stringify(value), "code.value", 400),
      origin(one.sources[name] ?? { kind: "model" }),
    );
  return [
    h(
      "header",
      h("strong.mono", one.tool),
      badge(one.state),
      h("span.muted", one.rule && `${one.tier} by ${one.rule}`),
    ),
    h("ul", Object.entries(one.arguments).map(argument)),
    one.reason && h("p.muted", sentence(one.reason)),
    one.progress && h("p.muted", one.progress),
    one.note && note("info", "The server adds:", longText(one.note)),
    one.signals.length > 0 && note("warn", `Its result looks like planted instructions (${one.signals.join(", ")}).`),
    one.state === "unknown" &&
      note("warn", prose(`Find out what came of it, and say so with \`epicctl runs resolve ${run}\`.`)),
    one.diff && fold("Change", () => diff(one.diff)),
    one.result != null && fold(`Result (${bytes(new Blob([one.result]).size)})`, () => longText(one.result)),
    one.child && h("p", "Served by ", runLink(one.child)),
    one.approval && h("a.button.primary", { href: `#/approvals/${one.approval}` }, "Open the approval"),
  ];
}

export function callList() {
  const element = h("ol.calls", { "aria-label": "Calls" });
  const drawers = new Map();

  function drawer(run) {
    const item = h("li");
    add(element, item);
    return whenChanged((one) => fill(item, call(one, run)));
  }

  function show(run) {
    for (const one of run.calls) {
      if (!drawers.has(one.id)) drawers.set(one.id, drawer(run.id));
      drawers.get(one.id)(one);
    }
  }

  return { element, show };
}
