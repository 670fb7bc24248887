// The pauses in force, and the form that makes one.

import { post } from "../api.js";
import { h } from "../ui/dom.js";
import { moment } from "../ui/format.js";
import { action, card, field, note } from "../ui/components.js";

// `changed` is given the pauses that are left.
export const pauseNotes = (pauses, you, changed) =>
  pauses.map(({ agent, actor, since, reason }) => {
    const resume = async () => changed((await post("/v1/resume", agent === "*" ? {} : { agent })).pauses);
    return note(
      "warn",
      h("strong", `${agent === "*" ? "All agents are" : `${agent} is`} paused. `),
      `No call is sent, even if it is approved. By ${actor} since ${moment(since)}. `,
      reason && h("q", reason),
      you.role === "admin" && action("Resume", resume),
    );
  });

export function pauseForm(agents, changed) {
  const agent = h(
    "select",
    h("option", { value: "" }, "All agents"),
    agents.map((one) => h("option", { value: one.name }, one.name)),
  );
  const reason = h("input", { type: "text", maxlength: 2000, autocomplete: "off" });

  async function pause() {
    if (!confirm(`Pause ${agent.value || "all agents"}? Only an admin can resume.`)) return;
    changed((await post("/v1/pause", { agent: agent.value || null, reason: reason.value })).pauses);
    reason.value = "";
  }

  return card(
    "Stop all effects",
    h("div.composer", field("Of", agent), field("Reason", reason), action("Pause", pause, "danger")),
  );
}
