// Components that several pages use.

import { retrying } from "../polling.js";
import { add, fill, h } from "./dom.js";
import { moment, number, relative, sentence } from "./format.js";
import { icon } from "./icons.js";

const FOLD = 20_000; // characters of a long text that are shown at first
const TONES = {
  good: "completed succeeded done approved accepted ready auto ok",
  warn: "waiting held pending approve escalate unknown outstanding degraded medium warning",
  bad: "failed denied deny flagged high fault refused down",
  info: "queued running simulated indexing loading starting connecting",
};

export const toneOf = (word) => Object.keys(TONES).find((tone) => TONES[tone].split(" ").includes(word)) ?? "plain";
export const badge = (text, tone = toneOf(text)) => h(`span.badge.${tone}`, text);
export const brand = () => h("p.brand", h("img", { src: "console/icon.svg", alt: "" }), "epicd");
export const heading = (title, ...tools) => h("header.heading", h("h1", title), h("div.tools", tools));
export const card = (title, ...content) => h("section.card", title && h("h2", title), content);
export const loading = () => h("p.loading", { role: "status" }, "Loading…");
export const runLink = (id) => h("a.mono", { href: `#/runs/${encodeURIComponent(id)}` }, id);
export const field = (label, control) => h("label.field", h("span", label), control);

// The daemon's messages put commands in backticks.
export const prose = (text) => text.split("`").map((part, at) => (at % 2 ? h("code", part) : part));
export const note = (tone, ...content) => h(`div.note.${tone}`, icon(tone), h("div", content));
export const empty = (title, text) => h("div.empty", h("strong", title), text && h("p", prose(text)));

export function failure(error) {
  const shown = note("bad", prose(sentence(error.message)));
  shown.role = "alert";
  return shown;
}

// An element that is filled with what `load` gives.
export function later(signal, load) {
  const target = h("div.stack", loading());
  retrying(
    signal,
    async () => fill(target, await load()),
    (error) => fill(target, failure(error)),
  );
  return target;
}

// A button that ignores clicks while its work is under way, and shows the work's failure beside it.
export function action(label, work, kind = "") {
  const said = h("div.slot");
  const button = h(`button.${kind}`, { onclick }, label);

  async function onclick() {
    if (button.ariaDisabled) return;
    button.ariaDisabled = "true";
    fill(said);
    await work().catch((error) => fill(said, failure(error)));
    button.ariaDisabled = null;
  }

  return h("div.action", button, said);
}

// An element for a page's load errors, and the function that fills it.
export function errorBox() {
  const errors = h("div.slot");
  let said;
  const tell = (error) => {
    if (error?.message !== said) fill(errors, error && failure(error));
    said = error?.message;
  };
  return [errors, tell];
}

export const when = (stamp) => h("time.relative", { datetime: stamp, title: moment(stamp) }, relative(stamp));
setInterval(
  () => document.querySelectorAll("time.relative").forEach((one) => fill(one, relative(one.dateTime))),
  20_000,
);

export const facts = (pairs) =>
  h(
    "dl.facts",
    pairs.filter(([, value]) => value).map(([name, value]) => h("div", h("dt", name), h("dd", value))),
  );

export const tiles = (figures) =>
  h(
    "dl.tiles",
    figures.map(([name, value, remark]) => h("div", h("dt", name), h("dd", value), h("dd.remark", remark))),
  );

export const tabs = (label, choices) =>
  h(
    "nav.tabs",
    { "aria-label": label },
    choices.map(([title, href, current]) => h("a", { href, "aria-current": current && "page" }, title)),
  );

// A collapsed section, whose content is built when it is first opened.
export function fold(summary, content) {
  const details = h("details", h("summary", summary));
  details.addEventListener("toggle", () => add(details, content()), { once: true });
  return details;
}

export function longText(text, selector = "pre.code", most = FOLD) {
  const shown = h(selector, text.slice(0, most));
  if (text.length <= most) return shown;
  const whole = h(
    "button",
    { onclick: () => (fill(shown, text), whole.remove()) },
    `Show all ${number(text.length)} characters`,
  );
  return h("div.stack", shown, whole);
}
