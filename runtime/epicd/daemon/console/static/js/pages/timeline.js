// Where a run's time went, and its records in order.

import { h } from "../ui/dom.js";
import { clock, duration } from "../ui/format.js";
import { toneOf } from "../ui/components.js";

const NAMES = { plan: "Planning", wait: "Waiting", answer: "Answering" };
const MAX_DRAWN = 60;

export function phases(timeline) {
  const spans = timeline.slice(-MAX_DRAWN).map((one) => ({ ...one, from: Date.parse(one.start) / 1000 }));
  const first = spans[0]?.from;
  const whole = Math.max(...spans.map((one) => one.from + one.seconds - first), 0.001);
  return h(
    "ol.phases",
    spans.map((one) => {
      const bar = h(`i.${{ wait: "warn", call: "hue0", model: "hue3" }[one.kind] ?? "plain"}`);
      bar.style.left = `${((one.from - first) / whole) * 98}%`;
      bar.style.width = `${(one.seconds / whole) * 98}%`;
      const name = NAMES[one.kind] ?? one.model ?? one.tool;
      return h("li", h("span", { title: name }, name), h("span.track", bar), h("span.muted", duration(one.seconds)));
    }),
  );
}

export function record({ time, type, actor, tool }) {
  const by = actor !== "epicd" && type !== "call.decided" && `by ${actor}`;
  return h(
    "li",
    h(`i.${toneOf(type.split(".")[1])}`),
    h("span", h("b", type), h("span.muted", [tool, by].filter(Boolean).join(" "))),
    h("time.muted", { datetime: time }, clock(time)),
  );
}
