// The buttons that decide an approval or a review, and then what was decided.

import { post, route } from "../api.js";
import { drafts } from "../session.js";
import { fill, h } from "../ui/dom.js";
import { capital, sentence } from "../ui/format.js";
import { badge, failure, field, note, toneOf, when } from "../ui/components.js";
import { correction } from "./correction.js";

// What became of the call says more than "approved".
export const stateOf = ({ state, outcome }) =>
  state === "approved" && !["held", "running", "succeeded"].includes(outcome) ? `call ${outcome}` : state;
export const stateBadge = (state) => badge(state, toneOf(state.split(" ").at(-1)));

const VERBS = { approvals: ["approve", "deny"], reviews: ["accept", "flag"] };
export const CLICK_GUARD_MS = 700; // an earlier click was aimed at the previous item
const OUTCOMES = {
  held: "The call has not been sent yet.",
  running: "The call is running.",
  succeeded: "The call succeeded.",
  failed: "The call failed.",
  denied: "The call did not run.",
  expired: "The call did not run.",
  unknown: "Nobody knows whether the call took effect.",
};

export const votesOf = (item) =>
  (item.votes ?? []).map((vote) =>
    h(
      "li",
      h("b", vote.by),
      vote.approves ? " approved " : " denied ",
      when(vote.at),
      vote.reason && h("q", vote.reason),
    ),
  );

function verdict(item) {
  const well = ["approved", "accepted"].includes(item.state);
  const amiss = item.terms && well && !["held", "running", "succeeded"].includes(item.outcome);
  return note(
    amiss || item.state === "expired" ? "warn" : well ? "good" : "bad",
    h("strong", `${capital(item.state)}${item.reviewer ? ` by ${item.reviewer}` : ""}. `),
    item.terms && OUTCOMES[item.outcome],
    amiss && item.reason && ` ${sentence(item.reason)}`,
    item.finding && h("q", item.finding),
  );
}

// What is typed is kept under `id` until it is sent.
export function reasonField(id, required) {
  const input = h("input", {
    type: "text",
    maxlength: 2000,
    placeholder: "Kept in the audit log",
    autocomplete: "off",
  });
  input.value = drafts.get(id);
  input.addEventListener("input", () => drafts.set(id, input.value));
  return [field(required ? "Reason (needed to approve)" : "Reason (optional)", input), input];
}

// `next` gives the address of the item to open, as of the click.
export function nextLink(queue, next) {
  const onclick = (event) => (event.currentTarget.href = `#/${queue}/${next() ?? ""}`);
  return h("a.button", { href: `#/${queue}`, onclick }, next() ? "Next" : "Back to the list");
}

export function decision(queue, item, you, next, changed) {
  const [yes, no] = VERBS[queue];
  const [reasonLabel, reason] = reasonField(item.id, item.terms?.reason_required);
  const button = (verb, kind) => h(`button.${kind}`, { onclick: () => decide(verb) }, capital(verb));
  const [agree, refuse] = [button(yes, "primary"), button(no, "danger")];
  // No form, so that Enter in the field decides nothing.
  const onEdit = (differs) => ((edited = differs), arm(!busy));
  const mayCorrect = item.terms && item.traces.length > 0;
  const controls = h("div.controls", reasonLabel, refuse, agree, mayCorrect && correction(item, reason, onEdit));
  const [said, votes, onward] = [h("div.slot"), h("ul.votes"), h("div.onward")];
  const outcome = h("div.slot", { role: "status", tabindex: -1 });
  const element = h("footer.decision", you.role !== "viewer" && controls, said, outcome, votes, onward);
  let [objection, busy, ended, edited] = [item.objection, true, false, false];

  // Not `disabled`, which would drop the focus.
  function arm(ready) {
    busy = !ready;
    agree.ariaDisabled = String(busy || edited || Boolean(objection));
    refuse.ariaDisabled = String(busy);
  }

  async function decide(verb) {
    if (busy || (verb === yes && (objection || edited))) return;
    if (verb === yes && item.terms?.reason_required && !reason.value.trim()) {
      fill(said, failure({ message: "this approval needs a reason" }));
      return reason.focus();
    }
    arm(false);
    try {
      const now = await post(route(queue, item.id, verb), { reason: reason.value });
      objection = now.state === "pending" ? "your approval is counted, and others must approve too" : null;
      fill(said);
      drafts.set(item.id, "");
      changed(now);
    } catch (error) {
      fill(said, failure(error));
    }
    arm(true);
  }

  function show(now) {
    if (ended && now.state === "pending") return; // a stale reply
    fill(votes, votesOf(now));
    if (now.state === "pending") return void fill(outcome, objection && note("info", sentence(objection)));
    fill(outcome, verdict(now));
    if (ended) return;
    ended = true;
    if (controls.contains(document.activeElement)) outcome.focus({ preventScroll: true });
    controls.remove();
    fill(onward, h("a.button", { href: `#/runs/${now.run}` }, "See the run"), nextLink(queue, next));
  }

  arm(false);
  setTimeout(() => arm(true), CLICK_GUARD_MS);
  return { element, show };
}
