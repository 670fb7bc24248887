// Several approvals and one decision: a loop's held calls, or those that were selected.
//
// The decision covers only the calls on the page. Those that arrive later wait for the next one.

import { get, post, route } from "../api.js";
import { poll } from "../polling.js";
import { drafts } from "../session.js";
import { MAX_LISTED } from "../shell.js";
import { diff } from "../ui/diff.js";
import { fill, h } from "../ui/dom.js";
import { plural, sentence } from "../ui/format.js";
import { icon } from "../ui/icons.js";
import { badge, empty, errorBox, facts, failure, fold, later, loading, note, runLink } from "../ui/components.js";
import { argument, cautions, origin } from "../ui/sources.js";
import { plannedUndo } from "../ui/undo.js";
import { CLICK_GUARD_MS, nextLink, reasonField, stateBadge, stateOf } from "./decision.js";
import { needs, pausedNote } from "./inbox_item.js";

export const isSelection = (id) => id.startsWith("batch-") || id.includes(",");

const FACTS = {
  Agent: (item) => `${item.agent} for ${item.requester}`,
  Run: (item) => item.run,
  Rule: (item) => item.rule,
  Needs: (item) => needs(item.terms),
};
const factsOf = (item, names) =>
  facts(names.map((name) => [name, name === "Run" ? runLink(item.run) : FACTS[name](item)]));

const value = (trace) => [
  h(
    "p.line",
    h("code.name", trace.name),
    h(`code.value.${trace.is_text ? "text" : ""}`, trace.text),
    origin(trace.source),
  ),
  cautions(trace),
];

function entry(item, ownFacts, mayDecide, signal) {
  const struck = `struck.${item.id}`;
  const onchange = () => drafts.set(struck, box.checked ? "" : "yes");
  const box = h("input", { type: "checkbox", checked: !drafts.get(struck), disabled: !mayDecide, onchange });
  const [state, why] = [h("span"), h("div.slot")];
  const evidence = async () => {
    const { traces, direct } = await get(route("console", "approvals", item.id), { signal });
    return h(
      "ul.arguments",
      traces.map((one) => argument(one, direct)),
    );
  };
  const element = h(
    "li",
    h(
      "header",
      h("label.check", box, h("strong.mono", item.tool)),
      item.risk === "high" && badge("high risk", "bad"),
      state,
    ),
    item.traces.map(value),
    item.diff && diff(item.diff),
    item.undo && plannedUndo(item.undo),
    item.doubt && note("warn", sentence(item.doubt)),
    ownFacts.length > 0 && factsOf(item, ownFacts),
    why,
    item.traces.length > 0 && fold("Evidence", () => later(signal, evidence)),
  );
  const self = { id: item.id, element, box, show, pending: true };

  function show(now) {
    if (!self.pending && now.state === "pending") return; // a stale reply
    self.pending = now.state === "pending";
    if (!self.pending) Object.assign(box, { disabled: true, checked: now.state === "approved" });
    fill(state, !self.pending && stateBadge(stateOf(now)));
    const remark = self.pending ? mayDecide && now.objection : now.state === "approved" && now.reason;
    fill(why, remark && h("p.muted", sentence(remark)));
  }

  return self;
}

export function selection({ id, you, signal, next, focus, decided }) {
  const [errors, onError] = errorBox();
  const body = h("div", loading());
  const [said, onward, outcome] = [h("div.slot"), h("div.onward"), h("div.slot", { role: "status", tabindex: -1 })];
  const agree = h("button.primary", { onclick: () => decide(agree) });
  const refuse = h("button.danger", { onclick: () => decide(refuse) }, "Deny all");
  const read = (ids) => get("/v1/console/selection", { query: { ids }, signal });
  let [entries, controls, reason, busy] = [null, null, null, true];
  const pending = () => [...entries.values()].filter((one) => one.pending);

  function arm(ready = !busy) {
    busy = !ready;
    const kept = pending().filter((one) => one.box.checked).length;
    const struck = pending().length - kept;
    fill(agree, `Approve ${kept}`, struck > 0 && `, deny ${struck}`);
    agree.ariaDisabled = String(busy || !kept);
    refuse.ariaDisabled = String(busy);
  }

  async function decide(button) {
    if (button.ariaDisabled === "true") return;
    const ids = (wanted) =>
      pending().flatMap((one) => ((button === agree && one.box.checked) === wanted ? one.id : []));
    const decision = { approve: ids(true), deny: ids(false), reason: reason.value };
    arm(false);
    try {
      const now = await post("/v1/approvals/decide", decision);
      const counted = now.filter((one) => one.state === "pending").length;
      fill(said, counted > 0 && note("info", `Your approval is counted, and ${counted} of them need others too.`));
      drafts.set(id, "");
      show(now);
      decided();
    } catch (error) {
      fill(said, failure(error));
    }
    arm(true);
  }

  function show(items) {
    for (const item of items) entries.get(item.id).show(item);
    arm();
    if (pending().length || onward.firstChild) return;
    const approved = [...entries.values()].filter((one) => one.box.checked).length;
    fill(outcome, note("info", `${approved} approved, ${entries.size - approved} not.`));
    if (controls.contains(document.activeElement)) outcome.focus({ preventScroll: true });
    controls.remove();
    fill(onward, nextLink("approvals", next));
  }

  function draw(items) {
    const differs = (name) => items.some((item) => FACTS[name](item) !== FACTS[name](items[0]));
    const { own = [], common = [] } = Object.groupBy(Object.keys(FACTS), (name) => (differs(name) ? "own" : "common"));
    const mayDecide = you.role !== "viewer";
    entries = new Map(items.map((item) => [item.id, entry(item, own, mayDecide, signal)]));
    const [label, input] = reasonField(
      id,
      items.some((item) => item.terms.reason_required),
    );
    [reason, controls] = [input, h("div.controls", label, refuse, agree)];
    const title = h("h2", { tabindex: -1 }, plural(items.length, "call"), !id.includes(",") && " of one loop");
    const list = h(
      "ol.selection",
      { onchange: () => arm() },
      [...entries.values()].map((one) => one.element),
    );
    fill(
      body,
      h(
        "article.card.subject",
        h("header", title, mayDecide && h("p.muted", "Untick a call to deny it.")),
        you.tenant && items.some((item) => item.paused) && pausedNote(),
        factsOf(items[0], common),
        items.length >= MAX_LISTED && note("info", `These are the first ${MAX_LISTED}. Any others stay in the inbox.`),
        list,
        h("footer.decision", mayDecide && controls, said, outcome, onward),
      ),
    );
    if (focus) title.focus({ preventScroll: true });
    setTimeout(() => arm(true), CLICK_GUARD_MS);
  }

  poll(
    2,
    signal,
    async () => {
      const items = await read(entries ? [...entries.keys()].join() : id);
      if (!items.length) {
        fill(body, empty("None of these calls waits any more"));
        return false;
      }
      if (!entries) draw(items);
      show(items);
      return items.some((item) => ["held", "running"].includes(item.outcome));
    },
    (error) => {
      if (error && !entries) fill(body);
      onError(entries && !error?.status ? null : error); // the shell's banner reports a lost connection
    },
  );

  return [h("a.back", { href: "#/approvals" }, icon("back"), "All approvals"), body, errors];
}
