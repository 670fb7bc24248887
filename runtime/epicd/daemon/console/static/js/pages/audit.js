// Audit log search, below the result of verifying the chain.

import { get } from "../api.js";
import { retrying } from "../polling.js";
import { add, fill, h } from "../ui/dom.js";
import { moment, plural, sentence, zone } from "../ui/format.js";
import {
  badge,
  card,
  empty,
  facts,
  failure,
  field,
  fold,
  heading,
  later,
  longText,
  note,
  runLink,
  toneOf,
  when,
} from "../ui/components.js";

const PAGE = 50;
const FILTERS = {
  type: ["Type", "such as call.*"],
  agent: ["Agent"],
  tool: ["Tool", "such as logs.*"],
  actor: ["Person"],
  run: ["Run"],
};
const TIERS = ["auto", "escalate", "approve", "deny"];

const VERIFIED_MS = 600_000; // verifying reads the whole log, so it is not done at each visit
let verified = null;

function chain(signal) {
  const state = h("div", { role: "status" });

  async function verify(afresh) {
    if (afresh || !(Date.now() - verified?.at < VERIFIED_MS)) {
      fill(state, note("info", "Checking each record against its hash and the signed checkpoints…"));
      verified = { ...(await get("/v1/audit/verify", { signal })), at: Date.now() };
    }
    const { ok, records, first_bad, error, at } = verified;
    const broken = `The chain is broken${first_bad ? ` at record ${first_bad}` : ""}. `;
    const words = ok ? `${plural(records, "record")} verified ` : `${sentence(error)} Checked `;
    const age = [when(new Date(at).toISOString()), `, at ${moment(at)}.`];
    fill(state, note(ok ? "good" : "bad", h("strong", ok ? "The chain is intact. " : broken), words, age));
  }

  const check = (afresh) =>
    retrying(
      signal,
      () => verify(afresh),
      (error) => fill(state, failure(error)),
    );
  check(false);
  return [state, h("button", { onclick: () => check(true) }, "Verify again")];
}

function row(one) {
  const summary = [
    h("time.muted", { datetime: one.time }, moment(one.time)),
    h("span.type", badge(one.type, toneOf(one.type.split(".")[1]))),
    h("span.mono.what", one.tool),
    h("span.muted.who", [one.agent, one.actor].filter(Boolean).join(" · ")),
    h("span.muted.seq", `#${one.seq}`),
  ];
  const whole = () => [
    facts([
      ["Run", one.run && runLink(one.run)],
      ["Tier", one.tier],
      ["Hash", h("code", one.hash)],
      ["Previous", h("code", one.prev)],
    ]),
    longText(JSON.stringify(one.data, null, 2)),
  ];
  return h("li", fold(summary, whole));
}

export function audit({ root, query, signal }) {
  const input = (name, more) =>
    h("input", { name, value: query.get(name), autocapitalize: "none", spellcheck: "false", ...more });
  const form = h(
    "form.filters",
    { onsubmit: (event) => (event.preventDefault(), search()), role: "search" },
    Object.entries(FILTERS).map(([name, [label, placeholder]]) => field(label, input(name, { placeholder }))),
    field(
      "Tier",
      h(
        "select",
        { name: "tier" },
        h("option", { value: "" }, "any"),
        TIERS.map((tier) => h("option", { selected: query.get("tier") === tier }, tier)),
      ),
    ),
    field(`From (${zone()})`, input("since", { type: "datetime-local" })),
    field(`Before (${zone()})`, input("until", { type: "datetime-local" })),
    h("button.primary", "Search"),
  );
  const [state, again] = chain(signal);
  const results = h("div.stack");
  fill(root, heading("Audit log", again), state, card(null, form), results);

  function search() {
    const given = [...new FormData(form)].map(([name, value]) => [name, value.trim()]).filter(([, value]) => value);
    history.replaceState(null, "", `#/audit?${new URLSearchParams(given)}`);
    const filter = Object.fromEntries(
      given.map(([name, value]) => [name, ["since", "until"].includes(name) ? new Date(value).toISOString() : value]),
    );
    const [list, foot] = [h("ol.records"), h("div")];
    fill(results, list, foot);

    async function load(until) {
      const found = (await get("/v1/audit", { query: { ...filter, until, limit: PAGE }, signal })).reverse();
      const rows = found.map(row);
      if (list.firstChild) queueMicrotask(() => rows[0]?.querySelector("summary").focus());
      add(list, rows);
      const older =
        found.length === PAGE && h("button", { onclick: () => extend(found.at(-1).time) }, "Show older records");
      return list.firstChild ? older : empty("No record matches", "Type, agent and tool take `*` for any text.");
    }

    const extend = (until) =>
      fill(
        foot,
        later(signal, () => load(until)),
      );
    extend(filter.until);
  }

  search();
}
