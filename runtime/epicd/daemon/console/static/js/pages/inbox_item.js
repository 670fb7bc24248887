// One approval or review: all that a person needs in order to decide it.

import { get, route } from "../api.js";
import { poll, whenChanged } from "../polling.js";
import { diff } from "../ui/diff.js";
import { fill, h } from "../ui/dom.js";
import { percent, sentence } from "../ui/format.js";
import { icon } from "../ui/icons.js";
import { badge, facts, loading, longText, note, runLink, toneOf, errorBox, when } from "../ui/components.js";
import { argument } from "../ui/sources.js";
import { plannedUndo } from "../ui/undo.js";
import { decision, stateBadge, stateOf } from "./decision.js";

const part = (title, ...content) => h("section", h("h3", title), content);

export function needs({ quorum, groups, requester_may_approve, reason_required }) {
  return [
    quorum > 1 && `${quorum} approvers`,
    ...groups.map((group) => `a member of ${group}`),
    !requester_may_approve && "someone other than the requester",
    reason_required && "a reason",
  ]
    .filter(Boolean)
    .join(", ");
}

// Tenants are not shown the inbox's list of pauses.
export const pausedNote = () => note("warn", "Its agent is paused, so nothing is sent until an admin resumes it.");

function rule(item) {
  const [policy, name] = item.rule.split("/");
  const held =
    item.terms && item.state === "pending" && item.reason !== `rule "${name}" of policy "${policy}"` && item.reason;
  return facts([
    ["Rule", [h("code", item.rule), held && h("p.muted", sentence(held))]],
    ["When", item.condition && h("pre.code", item.condition.trim())],
    ["Doubt", item.doubt !== item.reason && item.doubt && sentence(item.doubt)],
    ["Needs", item.terms && needs(item.terms)],
    ["Confidence", item.confidence < 1 && `${percent(item.confidence)}, by the planner's own estimate`],
    ["Expires", item.terms && item.state === "pending" && when(item.expires_at)],
  ]);
}

async function resultOf(review, signal) {
  const call = (await get(route("runs", review.run), { signal })).calls.find((one) => one.id === review.call);
  return part(
    "What came of it",
    h("p", badge(call.state)),
    (call.result ?? call.reason) && longText(call.result ?? call.reason),
  );
}

export function inboxItem({ queue, id, you, signal, next, focus, settled }) {
  const [errors, onError] = errorBox();
  const body = h("div", loading());
  let update;

  async function load() {
    const item = await get(route("console", queue, id), { signal });
    const result = queue === "reviews" && (await resultOf(item, signal));
    const state = h("span");
    const form = decision(queue, item, you, next, (changed) => update(changed));
    const title = h("h2.mono", { tabindex: -1 }, item.tool);
    fill(
      body,
      h(
        "article.card.subject",
        h(
          "header",
          h("div.title", title, item.risk && badge(`${item.risk} risk`, toneOf(item.risk)), state),
          h(
            "p.muted",
            "Agent ",
            h("b", item.agent),
            " for ",
            h("b", item.requester),
            " · ",
            when(item.created_at),
            " · ",
            runLink(item.run),
          ),
        ),
        you.tenant && item.paused && item.outcome === "held" && pausedNote(),
        item.count > 1 &&
          note(
            "info",
            `Its loop has ${item.count} calls waiting. `,
            h("a", { href: `#/approvals/${item.batch}` }, "Decide them together"),
          ),
        item.input && part("Request", longText(item.input, "p.request")),
        part(
          "Arguments",
          item.traces.length
            ? h(
                "ul.arguments",
                item.traces.map((one) => argument(one, item.direct)),
              )
            : h("p.muted", "It has none."),
        ),
        item.diff && part("Change", diff(item.diff)),
        item.undo &&
          part("Undo", plannedUndo(item.undo), item.terms && h("p.muted", "This approval covers the undo too.")),
        result,
        part(queue === "reviews" ? "Why it is reviewed" : "Why it is held", rule(item)),
        form.element,
      ),
    );
    if (focus) title.focus({ preventScroll: true });
    update = whenChanged((now) => {
      if (now.state !== "pending") {
        fill(state, stateBadge(stateOf(now)));
        settled(stateOf(now));
      }
      form.show(now);
    });
    return item;
  }

  // Poll an approval until its call ends. Poll a review less often, since its only route includes the evidence.
  const [seconds, again] = queue === "reviews" ? [10, route("console", queue, id)] : [1.5, route(queue, id)];
  poll(
    seconds,
    signal,
    async () => {
      const now = await (update ? get(again, { signal }) : load());
      update(now);
      return now.state === "pending" || ["held", "running"].includes(now.outcome);
    },
    (error) => {
      if (error && !update) fill(body);
      onError(update && !error?.status ? null : error); // the shell's banner reports a lost connection
    },
  );

  return [h("a.back", { href: `#/${queue}` }, icon("back"), `All ${queue}`), body, errors];
}
