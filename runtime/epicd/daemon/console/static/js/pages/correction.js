// The fields in which an approver corrects a held call's values.

import { post, route } from "../api.js";
import { h } from "../ui/dom.js";
import { action, field } from "../ui/components.js";

const MAX_FIELDS = 50;

// A number is sent as it was typed, since JavaScript would round a long one.
function valueOf({ name, is_text }, text) {
  const asTyped = (_, value, context) => (typeof value === "number" && context ? JSON.rawJSON(context.source) : value);
  try {
    return is_text ? text : JSON.parse(text, asTyped);
  } catch {
    throw new Error(`${name} is not text, so write its value as JSON`);
  }
}

// `onEdit` is told whether any value now differs from the call's.
export function correction(item, reason, onEdit) {
  const fields = item.traces.slice(0, MAX_FIELDS).map((trace) => {
    const input = h("textarea.mono", { rows: 1, autocapitalize: "none", spellcheck: "false" });
    input.value = trace.text;
    return { trace, input, before: input.value };
  });
  const edited = () => fields.filter(({ input, before }) => input.value !== before);

  async function send() {
    const values = Object.fromEntries(edited().map(({ trace, input }) => [trace.name, valueOf(trace, input.value)]));
    const run = await post(route("approvals", item.id, "correct"), {
      arguments: values,
      reason: reason.value,
      wait: 10,
    });
    const { approval } = run.calls.find((call) => call.replaces === item.call);
    location.hash = approval ? `#/approvals/${approval}` : `#/runs/${run.id}`;
  }

  // Closing it takes the edits back, so that none is hidden when the call is approved.
  function ontoggle({ target }) {
    if (!target.open) for (const one of fields) one.input.value = one.before;
    onEdit(edited().length > 0);
  }

  return h(
    "details.correction",
    { oninput: () => onEdit(edited().length > 0), ontoggle },
    h("summary", "Correct a value"),
    h(
      "div.stack",
      fields.map(({ trace, input }) => field(trace.name, input)),
      h("p.muted", "This denies the call, and makes a new one that needs its own approval."),
      action("Make the corrected call", send),
    ),
  );
}
