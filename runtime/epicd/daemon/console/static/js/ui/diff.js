import { h } from "./dom.js";
import { plural } from "./format.js";

const KINDS = { "+": "added", "-": "removed", "@": "hunk", "#": "remark", "\\": "remark" };
const MAX_ELEMENTS = 20_000;

// The diff is shown in full, wrapped and with no inner scroll bar, so that no change is hidden.
export function diff(text) {
  const lines = text.replace(/\n$/, "").split("\n");
  const kinds = lines.map((line, at) => (at < 2 ? "file" : (KINDS[line[0]] ?? "")));
  const count = (kind) => kinds.filter((one) => one === kind).length;
  return h(
    "div.diff",
    h(
      "pre",
      lines.length > MAX_ELEMENTS
        ? h("span.row", text)
        : lines.map((line, at) => h(`span.row.${kinds[at]}`, line, "\n")),
    ),
    count("hunk") > 0 && h("p", `${plural(count("added"), "line")} added, ${count("removed")} removed`),
  );
}
