import { h } from "../ui/dom.js";
import { compact, dollars, number, percent, plural, sum } from "../ui/format.js";
import { note, prose, tiles } from "../ui/components.js";
import { numeric } from "../ui/table.js";
import { grid, overTime, tableCard } from "./cards.js";

function spending(title, what, rows) {
  const cost = (row) =>
    row.unpriced === row.requests ? "unknown" : dollars(row.cost) + (row.unpriced ? " or more" : "");
  const cells = rows.map((row) => [
    row.name || "the daemon",
    compact(row.input + row.output),
    compact(row.kept_local),
    cost(row),
  ]);
  return tableCard(title, [what, ...["Tokens", "Local tokens", "Cost"].map(numeric)], cells);
}

function budget({ agent, unit, limit, spent }) {
  const spell = unit === "dollars" ? dollars : (count) => `${compact(count)} tokens`;
  const name = agent ?? "The whole daemon";
  return [
    name,
    h("meter", { max: limit, value: spent, low: limit * 0.75, high: limit * 0.95, optimum: 0, "aria-label": name }),
    spell(spent),
    spell(limit),
  ];
}

export function economics(data) {
  const { usage, limits } = data;
  const [cost, estimated, unpriced, local] = [usage.cost, usage.estimated, usage.unpriced, usage.kept_local].map(sum);
  const sent = sum(usage.input) + sum(usage.output);
  return [
    unpriced > 0 &&
      note(
        "warn",
        prose(
          `The cost leaves out ${plural(unpriced, "request")} to models with no price. Give them one under \`prices\`.`,
        ),
      ),
    tiles([
      ["Cost", dollars(cost), estimated ? `${dollars(estimated)} of it an estimate` : "models and research sources"],
      ["Tokens at providers", compact(sent), `${compact(sum(usage.cached))} read from a cache`],
      ["Tokens kept local", compact(local), local + sent > 0 && `${percent(local / (local + sent))} of all`],
      ["Stopped by a budget", number(limits.refused), `and ${plural(limits.exceeded, "warning")}`],
    ]),
    grid(
      overTime(data, "Cost", {
        y: "US dollars",
        series: [{ name: "cost", values: usage.cost }],
        format: dollars,
        tick: dollars,
      }),
      overTime(data, "Tokens", {
        y: "Tokens",
        series: [
          { name: "sent", values: usage.input },
          { name: "received", values: usage.output },
          { name: "kept local", values: usage.kept_local },
        ],
      }),
      spending("By model", "Model", data.models),
      spending("By agent", "Agent", data.agents),
    ),
    tableCard(
      "Today's budgets",
      ["Of", "Used", numeric("Spent"), numeric("Limit")],
      data.budgets.map(budget),
      "No daily budget is set",
    ),
  ];
}
