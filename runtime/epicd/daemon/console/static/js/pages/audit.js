// Audit log search, below the result of verifying the chain.

import { get } from "../api.js";
import { add, fill, h } from "../ui/dom.js";
import { clock, moment, plural, sentence } from "../ui/format.js";
import {
  badge,
  card,
  empty,
  facts,
  failure,
  field,
  fold,
  heading,
  loading,
  longText,
  note,
  runLink,
  toneOf,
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
    fill(state, note("info", "Checking each record against its hash and the signed checkpoints…"));
    try {
      if (afresh || !(Date.now() - verified?.at < VERIFIED_MS))
        verified = { ...(await get("/v1/audit/verify", { signal })), at: Date.now() };
    } catch (error) {
      return fill(state, failure(error));
    }
    const { ok, records, first_bad, error, at } = verified;
    const broken = `The chain is broken${first_bad ? ` at record ${first_bad}` : ""}. `;
    const words = ok ? `${plural(records, "record")} verified` : `${sentence(error)} Checked`;
    fill(
      state,
      note(ok ? "good" : "bad", h("strong", ok ? "The chain is intact. " : broken), `${words} at ${clock(at)}.`),
    );
  }

  verify(false);
  return [state, h("button", { onclick: () => verify(true) }, "Verify again")];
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
    field("From", input("since", { type: "datetime-local" })),
    field("Before", input("until", { type: "datetime-local" })),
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

    async function extend(until) {
      fill(foot, loading());
      try {
        const found = (await get("/v1/audit", { query: { ...filter, until, limit: PAGE }, signal })).reverse();
        const rows = found.map(row);
        if (list.firstChild) queueMicrotask(() => rows[0]?.querySelector("summary").focus());
        add(list, rows);
        const older =
          found.length === PAGE && h("button", { onclick: () => extend(found.at(-1).time) }, "Show older records");
        fill(foot, list.firstChild ? older : empty("No record matches", "Type, agent and tool take `*` for any text."));
      } catch (error) {
        fill(foot, failure(error));
      }
    }

    extend(filter.until);
  }

  search();
}
