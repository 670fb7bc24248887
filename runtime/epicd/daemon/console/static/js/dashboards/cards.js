// The cards that dashboards are made of.

import { chart } from "../ui/chart.js";
import { h } from "../ui/dom.js";
import { clock } from "../ui/format.js";
import { card, empty } from "../ui/components.js";
import { table } from "../ui/table.js";

export const grid = (...cards) => h("div.cards", cards);

// `tones` names the series to take from `all`, in order, each with its colour.
export const pick = (all, tones) => Object.entries(tones).map(([name, tone]) => ({ name, tone, values: all[name] }));

export function chartCard(title, options) {
  const any = options.series.some((one) => one.values.some(Boolean));
  return card(title, any ? chart({ title, ...options }) : empty("Nothing in this period", options.hint));
}

export function overTime({ step, starts }, title, options) {
  const day = (start) => new Date(start).toLocaleDateString("en", { month: "short", day: "numeric", timeZone: "UTC" });
  const labels = starts.map(step === "hour" ? (start) => clock(start).slice(0, 5) : day);
  return chartCard(title, { type: "stack", x: step === "hour" ? "Hour" : "Day (UTC)", labels, ...options });
}

export const tableCard = (title, columns, rows, none = "Nothing in this period") =>
  card(title, rows.length ? table(title, columns, rows) : empty(none));
