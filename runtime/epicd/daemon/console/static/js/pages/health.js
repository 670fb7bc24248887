// The daemon, its configuration and its servers.

import { get } from "../api.js";
import { poll, whenChanged } from "../polling.js";
import { fill, h } from "../ui/dom.js";
import { number, plural } from "../ui/format.js";
import {
  badge,
  card,
  empty,
  facts,
  heading,
  later,
  loading,
  note,
  prose,
  tiles,
  errorBox,
  when,
} from "../ui/components.js";
import { numeric, table } from "../ui/table.js";
import { pauseForm, pauseNotes } from "./pauses.js";

function configuration({ generation, error, path, hash, warnings }) {
  return card(
    "Configuration",
    error
      ? note(
          "bad",
          h("strong", "The last reload was refused. "),
          `Generation ${generation} is still serving.`,
          h("pre", error),
        )
      : note("good", "It loaded with no fault."),
    warnings.map((warning) => note("warn", warning)),
    facts([
      ["Folder", h("code", path)],
      ["Hash", h("code", { title: hash }, hash.slice(0, 12))],
    ]),
  );
}

function servers(all) {
  const remarks = ({ name, error, held }) => [
    error && note("bad", h("strong", `${name}: `), error),
    held > 0 &&
      note(
        "warn",
        h("strong", `${name}: `),
        prose(`${plural(held, "changed tool")} refused until \`epicctl tools accept\`.`),
      ),
  ];
  const rows = all.map((one) => [h("b", one.name), badge(one.state), one.adapter ?? one.transport, number(one.tools)]);
  const none = empty("No servers", "A document of `kind: Server` gives agents their tools.");
  return card(
    "Servers",
    all.map(remarks),
    rows.length ? table("Servers", ["Name", "State", "Kind", numeric("Tools")], rows) : none,
  );
}

function agents(all) {
  const rows = all.map((one) => [
    h("b", one.name),
    one.steps ? `playbook of ${plural(one.steps, "step")}` : "planner",
    one.generator ?? "on this host",
    h("code", one.tools.join(", ")),
  ]);
  return card(
    "Agents",
    rows.length ? table("Agents", ["Name", "Led by", "Answers", "Tools"], rows) : empty("No agents"),
  );
}

function overview([{ ready, version, config, model, servers: all }, agentList]) {
  return [
    model.state === "failed" && note("bad", h("strong", "The model did not load. "), model.detail),
    tiles([
      ["Daemon", ready ? "Ready" : "Not ready", `version ${version}`],
      ["Planner", badge(model.state), model.model],
      [
        "Servers ready",
        `${all.filter((one) => one.state === "ready").length} of ${all.length}`,
        plural(
          all.reduce((count, one) => count + one.tools, 0),
          "tool",
        ),
      ],
      [
        "Configuration",
        badge(config.error ? "refused" : "applied", config.error ? "bad" : "good"),
        `generation ${config.generation}`,
      ],
    ]),
    servers(all),
    configuration(config),
    agents(agentList),
  ];
}

function checks(found) {
  const row = (one) => [badge(one.level), one.topic, [h("p", one.text), one.fix && h("p.muted", prose(one.fix))]];
  const age = h("p.muted", "Run ", when(new Date().toISOString()), ".");
  return card("Checks", age, table("Checks", ["Result", "Topic", "Finding"], found.map(row)));
}

export function health({ root, you, signal }) {
  const [body, findings] = [h("div.stack", loading()), h("div.slot", { role: "status" })];
  const [pauses, pausing] = [h("div.slot.stack"), h("div.slot")];
  const [errors, onError] = errorBox();
  const examine = () =>
    fill(
      findings,
      later(signal, () => get("/v1/doctor", { signal }).then(checks)),
    );

  fill(
    root,
    heading("Health", you.role === "admin" && h("button", { onclick: examine }, "Run the checks")),
    errors,
    pauses,
    findings,
    body,
    pausing,
  );
  const show = whenChanged((now) => fill(body, overview(now)));
  const showPauses = whenChanged((now) => fill(pauses, pauseNotes(now, you, showPauses)));
  const onPaused = (now) => (showPauses(now), scrollTo(0, 0));
  const showForm = whenChanged((all) => fill(pausing, you.role !== "viewer" && pauseForm(all, onPaused)));
  const outdate = whenChanged(() => {
    if (findings.querySelector("table"))
      fill(findings, note("info", "The daemon's state has changed since the checks were run. Run them again."));
  });
  poll(
    3,
    signal,
    async () => {
      const [status, agentList] = await Promise.all([get("/v1/status", { signal }), get("/v1/agents", { signal })]);
      show([{ ...status, pending: null }, agentList]);
      showPauses(status.pauses);
      showForm(agentList);
      outdate([status.config, status.model.state, status.pauses, status.servers.map((one) => [one.state, one.held])]);
    },
    onError,
  );
}
