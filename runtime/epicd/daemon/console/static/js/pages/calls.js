// A run's calls. Each is drawn again only when it changes, so a result that is being read stays open.

import { whenChanged } from "../polling.js";
import { diff } from "../ui/diff.js";
import { fill, h } from "../ui/dom.js";
import { bytes, number, sentence } from "../ui/format.js";
import { action, badge, fold, longText, note, runLink } from "../ui/components.js";
import { origin } from "../ui/sources.js";
import { plannedUndo } from "../ui/undo.js";
import { reasonField, votesOf } from "./decision.js";

const PAGE = 50;

const TIERS = {
  auto: "allowed by",
  escalate: "sent to review by",
  approve: "held for approval by",
  deny: "refused by",
};

function resolution(one, act) {
  const [label, reason] = reasonField(one.id);
  const button = (outcome) =>
    action(`It ${outcome}`, () => act("resolve", { call: one.id, outcome, reason: reason.value }));
  return h("div.controls", label, button("failed"), button("succeeded"));
}

// `act` posts to one of the run's routes. It is null for a viewer.
function call(one, act) {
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
      one.superseded && badge("replaced"),
      one.handled && badge("handled"),
      h("span.muted", one.rule && `${TIERS[one.tier]} ${one.rule}`),
    ),
    h("ul", Object.entries(one.arguments).map(argument)),
    one.undo && plannedUndo(one.undo),
    one.votes && h("ul.votes", votesOf(one)),
    one.reason && !one.votes?.some((vote) => !vote.approves) && h("p.muted", sentence(one.reason)),
    one.progress && h("p.muted", one.progress),
    one.note && note("info", "The server adds:", longText(one.note)),
    one.signals.length > 0 && note("warn", `Its result looks like planted instructions (${one.signals.join(", ")}).`),
    one.state === "unknown" && [
      note("warn", "Its outcome is unknown, and it is not sent again. Find out whether it took effect, and record that here."),
      act && resolution(one, act),
    ],
    one.diff && fold("Change", () => diff(one.diff)),
    one.result != null && fold(`Result (${bytes(new Blob([one.result]).size)})`, () => longText(one.result)),
    one.child && h("p", "Served by ", runLink(one.child)),
    one.approval && h("a.button.primary", { href: `#/approvals/${one.approval}` }, "Open the approval"),
  ];
}

export function callList(act) {
  const [list, more] = [h("ol.calls", { "aria-label": "Calls" }), h("button", { hidden: true, onclick: extend })];
  const drawers = new Map();
  let [latest, limit] = [null, PAGE];

  function extend() {
    limit += PAGE;
    show(latest);
  }

  function drawer(place) {
    const item = h("li", { value: place + 1 });
    list.insertBefore(item, [...list.children].find((other) => other.value > item.value) ?? null);
    return whenChanged((one) => fill(item, call(one, act)));
  }

  // Of a long run, the first calls are drawn, and the first of those that did not succeed.
  function show(run) {
    latest = run;
    let amiss = 0;
    run.calls.forEach((one, place) => {
      const wanted = place < limit || (!["succeeded", "running"].includes(one.state) && amiss++ < limit);
      if (wanted && !drawers.has(one.id)) drawers.set(one.id, drawer(place));
      drawers.get(one.id)?.(one);
    });
    more.hidden = drawers.size >= run.calls.length;
    fill(more, `Show more calls (${number(run.calls.length - drawers.size)} left)`);
  }

  return { element: [list, more], show };
}
