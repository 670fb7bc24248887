// Audit log search, below the result of verifying the chain.

import { get } from "../api.js";
import { retrying } from "../polling.js";
import { add, fill, h } from "../ui/dom.js";
import { moment, plural, sentence } from "../ui/format.js";
import {
  badge,
  empty,
  facts,
  failure,
  fold,
  heading,
  later,
  longText,
  note,
  runLink,
  toneOf,
  when,
} from "../ui/components.js";
import { rowsFromBefore, searchForm, searchQuery } from "../ui/search.js";

const PAGE = 50;
const FILTERS = {
  type: ["Type", "such as call.*"],
  agent: ["Agent"],
  tool: ["Tool", "such as logs.*"],
  actor: ["Person"],
  run: ["Run"],
  tier: ["Tier", ["auto", "escalate", "approve", "deny"]],
};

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
  const values = Object.entries(one.arguments ?? {}).map(([name, value]) => `${name}=${JSON.stringify(value)}`);
  const voted = one.type === "approval.approved" ? "Approved by" : "Votes in favour:";
  const summary = [
    h("time.muted", { datetime: one.time }, moment(one.time)),
    h("span.type", badge(one.type, toneOf(one.type.split(".")[1]))),
    h("span.mono.what", one.tool),
    h("span.muted.who", [one.agent, one.actor].filter(Boolean).join(" · ")),
    h("span.muted.seq", `#${one.seq}`),
    h("span.mono.muted.values", values.join(" ").slice(0, 200)),
    h("span.approvers", one.approvers && `${voted} ${one.approvers.join(", ")}`),
  ];
  const whole = () => [
    facts([
      ["Run", one.run && runLink(one.run)],
      ["Tier", one.tier],
      ["Arguments", values.length > 0 && longText(values.join("\n"))],
      ["Hash", h("code", one.hash)],
      ["Previous", h("code", one.prev)],
    ]),
    longText(JSON.stringify(one.data, null, 2)),
  ];
  return h("li", fold(summary, whole));
}

export function audit(at) {
  const { root, query, signal } = at;
  const filter = searchQuery(query, Object.keys(FILTERS));
  const [state, again] = chain(signal);
  const [list, foot, shown] = [h("ol.records"), h("div"), []];
  const form = searchForm(at, "approved block_ip 203.0.113.9", FILTERS);
  fill(root, heading("Audit log", again), state, form, list, foot);

  function append(found) {
    const rows = found.map(row);
    if (list.firstChild) queueMicrotask(() => rows[0]?.querySelector("summary").focus());
    add(list, rows);
    shown.push(...found);
    if (!shown.length) return empty("No record matches", "A record must have every word. A word may be cut short.");
    return found.length > 0 && found.length % PAGE === 0 && h("button", { onclick: extend }, "Show older records");
  }

  function extend() {
    const wanted = { ...filter, before: shown.at(-1)?.seq, calls: true, limit: PAGE };
    const load = async () => append((await get("/v1/audit", { query: wanted, signal })).reverse());
    fill(foot, later(signal, load));
  }

  const before = rowsFromBefore(at, () => shown);
  if (!before) return extend();
  fill(foot, append(before.rows));
  scrollTo(0, before.scroll);
}
