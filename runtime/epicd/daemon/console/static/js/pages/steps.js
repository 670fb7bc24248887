// A run's playbook as a tree: the branches that it took, and what it waits for.

import { h } from "../ui/dom.js";
import { moment, number, sentence } from "../ui/format.js";
import { badge, toneOf } from "../ui/components.js";

const KINDS = {
  steps: "In order",
  parallel: "In parallel",
  ask: "Ask",
  set: "Set",
  wait: "Wait",
  playbook: "Playbook",
};
const WAITS = { approval: "for approval", person: "for a person", server: "for its server", turn: "for its turn" };

export const waitsText = (what, until) =>
  ["Waits", WAITS[what], until && `until ${moment(until)}`].filter(Boolean).join(" ");

function step(one, inLoop) {
  const counts = Object.entries(one.counts);
  const repeated = inLoop || Boolean(one.for_each) || counts.length > 1 || counts[0]?.[1] > 1;
  const counted = ([state, count]) => badge(`${number(count)} ${state}`, toneOf(state));
  const remark = (label, expression) => expression && h("p.muted", label, h("code", expression));
  return h(
    `li.${one.state}`,
    h(
      "header",
      h("span.muted", one.number),
      h("span.what", one.id && h("b", `${one.id}: `), KINDS[one.kind], " ", h("code", one.title)),
      repeated && counts.length ? counts.map(counted) : badge(one.state),
    ),
    remark("For each of ", one.for_each),
    remark("When ", one.when),
    one.waits_for && h("p.waits", waitsText(one.waits_for, one.until)),
    one.reason && h("p.muted", sentence(one.reason)),
    stepTree(one.steps, repeated),
    one.on_error.some((handler) => Object.keys(handler.counts).length) && [
      h("p.muted", "On error"),
      stepTree(one.on_error, repeated),
    ],
  );
}

export const stepTree = (steps, inLoop = false) =>
  steps.length > 0 &&
  h(
    "ol.steps",
    steps.map((one) => step(one, inLoop)),
  );
