import { duration, number, percent, sum } from "../ui/format.js";
import { tiles } from "../ui/components.js";
import { numeric } from "../ui/table.js";
import { chartCard, grid, overTime, pick, tableCard } from "./cards.js";

const RUNS = { completed: "good", failed: "bad", cancelled: "plain", expired: "warn" };
const CALLS = ["succeeded", "failed", "denied", "expired", "unknown", "simulated"];
const total = (series) => sum(Object.values(series).flat());

function counted(title, what, rows, states) {
  const cells = rows.map((row) => [row.name, ...states.map((state) => number(row[state]))]);
  return tableCard(title, [what, ...states.map(numeric)], cells);
}

export function telemetry(data) {
  const { runs, calls, tiers, approvals, latency } = data;
  const of = (name) => latency.map((one) => one[name]);
  return [
    tiles([
      ["Runs ended", number(total(runs)), total(runs) > 0 && `${percent(sum(runs.completed) / total(runs))} completed`],
      ["Calls", number(total(calls)), `${number(sum(calls.denied))} denied, ${number(sum(calls.failed))} failed`],
      ["Approvals decided", number(total(approvals)), `${number(sum(approvals.approved))} approved`],
      ["Requests refused", number(data.refused), "for a role, token or origin"],
    ]),
    grid(
      overTime(data, "Runs, by how they ended", { y: "Runs", series: pick(runs, RUNS) }),
      overTime(data, "Calls, by tier", {
        y: "Calls",
        series: pick(tiers, { auto: "hue0", escalate: "hue1", approve: "warn", deny: "bad" }),
      }),
      overTime(data, "Approvals", {
        y: "Approvals",
        series: pick(approvals, { approved: "good", denied: "bad", expired: "warn" }),
      }),
      chartCard("Slowest tools, in the newest calls", {
        type: "rows",
        x: "Tool",
        y: "Time to answer",
        labels: of("name").slice(0, 6),
        series: [
          { name: "median", values: of("median").slice(0, 6) },
          { name: "95th percentile", values: of("p95").slice(0, 6) },
        ],
        format: duration,
        tick: duration,
      }),
      counted("Busiest agents", "Agent", data.agents, Object.keys(RUNS)),
      counted(
        "Busiest tools",
        "Tool",
        data.tools,
        CALLS.filter((state, at) => at < 3 || sum(calls[state])),
      ),
    ),
  ];
}
