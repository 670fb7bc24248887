import { h } from "../ui/dom.js";
import { duration, number, plural, sum } from "../ui/format.js";
import { badge, note, tiles } from "../ui/components.js";
import { numeric } from "../ui/table.js";
import { chartCard, grid, overTime, pick, tableCard } from "./cards.js";

const HINT = "Runs are given passages when their agent has `knowledge`.";

function remarks(one) {
  const said = [
    one.progress && `${one.progress.stage}: ${number(one.progress.done)} of ${number(one.progress.total)}`,
    one.skipped_count && `${plural(one.skipped_count, "file")} skipped`,
    one.error ?? one.note,
  ].filter(Boolean);
  return said.length > 0 && note(one.error ? "bad" : "info", h("strong", `${one.name}: `), said.join("; "));
}

function base(one) {
  return [
    h("b", one.name),
    badge(one.state),
    ...[one.files, one.chunks, one.searches].map(number),
    one.latency_ms ? duration(one.latency_ms.median / 1000) : "",
    one.signals.join(", "),
  ];
}

export function retrieval(data) {
  const { bases, briefs, runs, sources } = data;
  const all = (name) => sum(bases.map((one) => one[name]));
  const columns = ["Name", "State", ...["Files", "Chunks", "Searches", "Median time"].map(numeric), "Signals"];
  return [
    tiles([
      ["Chunks indexed", number(all("chunks")), `from ${plural(all("files"), "file")}`],
      ["Searches", number(all("searches")), "since the daemon started"],
      ["Runs given context", number(sum(runs.briefed)), `of ${number(sum(runs.started))} started`],
      ["Passages given", number(sum(briefs.passages)), `and ${number(sum(briefs.memories))} from memory`],
    ]),
    grid(
      overTime(data, "What runs were given", {
        y: "Items",
        series: pick(briefs, { passages: "hue0", memories: "hue1", notes: "hue2", skills: "hue3" }),
        hint: HINT,
      }),
      chartCard("Sources of the newest passages", {
        type: "rows",
        x: "Source",
        y: "Times given",
        labels: sources.map((one) => one.name),
        series: [{ name: "passages", values: sources.map((one) => one.passages) }],
        hint: HINT,
      }),
    ),
    tableCard("Knowledge bases", columns, bases.map(base), "There is no knowledge base"),
    bases.map(remarks),
  ];
}
