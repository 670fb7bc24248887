import { get, route } from "../api.js";
import { economics } from "../dashboards/economics.js";
import { ledger } from "../dashboards/ledger.js";
import { retrieval } from "../dashboards/retrieval.js";
import { telemetry } from "../dashboards/telemetry.js";
import { fill, h } from "../ui/dom.js";
import { capital, clock } from "../ui/format.js";
import { empty, heading, later, tabs } from "../ui/components.js";

const BOARDS = new Map(Object.entries({ telemetry, economics, retrieval, ledger }));
const SPANS = { "24h": "24 hours", "7d": "7 days", "30d": "30 days" };

export function dashboards({ root, id, query, signal }) {
  const [name, span] = [id || "telemetry", query.get("span") ?? "24h"];
  const address = (board, period) => `#/dashboards/${board}?span=${encodeURIComponent(period)}`;
  const [body, read] = [h("div"), h("span.muted")];

  async function board() {
    const data = await get(route("dashboards", name), { query: { span }, signal });
    fill(read, `As of ${clock(Date.now())}`);
    return BOARDS.get(name)(data, signal);
  }

  const load = () => fill(body, BOARDS.has(name) ? later(signal, board) : empty("There is no such dashboard"));

  fill(
    root,
    heading("Dashboards", read, h("button", { onclick: load }, "Refresh")),
    h(
      "div.toolbar",
      tabs(
        "Dashboards",
        [...BOARDS.keys()].map((one) => [capital(one), address(one, span), one === name]),
      ),
      tabs(
        "Periods",
        Object.entries(SPANS).map(([one, title]) => [title, address(name, one), one === span]),
      ),
    ),
    body,
  );
  load();
}
