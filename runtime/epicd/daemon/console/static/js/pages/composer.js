// The form that sends a request to an agent.

import { post } from "../api.js";
import { fill, h } from "../ui/dom.js";
import { failure, field, note } from "../ui/components.js";

// Given a run as `after`, the form continues that run's thread. Otherwise it offers a choice of `agents`.
export function composer({ agents, after }) {
  const agent =
    !after &&
    h(
      "select",
      agents.map((one) => h("option", { value: one.name }, one.name)),
    );
  const text = h("textarea", { rows: 1, maxlength: 100_000, onkeydown });
  const send = h("button.primary", "Send");
  const [remark, said] = [h("div.slot"), h("div.slot")];
  const form = h(
    "form.composer",
    { onsubmit },
    agent && field("Agent", agent),
    field(after ? "Reply" : "Request", text),
    send,
    remark,
    said,
  );

  function describe() {
    const chosen = after ? agents.find((one) => one.name === after.agent) : agents[agent.selectedIndex];
    text.required = !chosen.steps; // a playbook needs no request
    text.disabled = text.parentElement.hidden = !chosen.reads_input;
    text.placeholder = after ? `Ask ${after.agent} something more` : chosen.description || "Ask in plain words";
    fill(send, chosen.reads_input ? "Send" : "Run the playbook");
    fill(remark, text.disabled && note("info", `${chosen.name} follows a fixed playbook, and reads no request.`));
  }

  function onkeydown(event) {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    form.requestSubmit();
  }

  async function onsubmit(event) {
    event.preventDefault();
    if (send.ariaDisabled) return;
    send.ariaDisabled = "true";
    try {
      const where = after
        ? { agent: after.agent, thread: after.thread, workspace: after.workspace }
        : { agent: agent.value };
      location.hash = `#/runs/${(await post("/v1/runs", { ...where, input: text.disabled ? "" : text.value })).id}`;
    } catch (error) {
      fill(said, failure(error));
      send.ariaDisabled = null;
    }
  }

  if (agent) agent.addEventListener("change", describe);
  describe();
  return form;
}
