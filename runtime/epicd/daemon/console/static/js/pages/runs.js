// The newest runs. Rows update in place and new rows wait behind a button, so that no click target moves.

import { get, route } from "../api.js";
import { poll } from "../polling.js";
import { fill, h } from "../ui/dom.js";
import { plural } from "../ui/format.js";
import { badge, card, empty, heading, loading, tabs, errorBox, when } from "../ui/components.js";
import { composer } from "./composer.js";

const PAGE = 50;
const FILTERS = { All: "", Waiting: "waiting", Failed: "failed", Completed: "completed" };

const titleOf = (run) =>
  run.input || (run.trigger ? `Fired by ${run.trigger}` : (run.calls.at(-1)?.tool ?? "No request"));

export function runs({ root, query, you, signal }) {
  const state = query.get("state") ?? "";
  const [asking, list] = [h("div.slot"), h("div", loading())];
  const fresh = h("button.fresh", { onclick: () => (draw(), list.querySelector("a")?.focus()) });
  const more = h("button", { hidden: true, onclick: extend }, "Show older runs");
  const [errors, onError] = errorBox();
  const filters = Object.entries(FILTERS).map(([title, one]) => [
    title,
    `#/runs${one && `?state=${one}`}`,
    one === state,
  ]);
  let [rows, newest, limit] = [new Map(), [], PAGE];

  fill(root, heading("Runs"), asking, h("div.toolbar", tabs("States", filters), fresh), list, more, errors);

  function row(run) {
    const [status, calls] = [h("span.state"), h("span.muted.made")];
    const about = h("span.muted.who", `${run.agent} · ${run.caller}`);
    const link = h(
      "a",
      { href: `#/runs/${run.id}` },
      status,
      h("span.headline", titleOf(run).slice(0, 200)),
      about,
      calls,
      when(run.created_at),
    );
    const self = { element: h("li", link), update };
    function update(now) {
      self.ended = Boolean(now.ended_at);
      const denied = now.calls.filter((one) => one.state === "denied" && !one.superseded).length;
      fill(status, badge(now.state));
      fill(calls, denied ? h("b", `${denied} denied`) : plural(now.calls.length, "call"));
    }
    update(run);
    return self;
  }

  function draw() {
    rows = new Map(newest.map((run) => [run.id, row(run)]));
    const none = state
      ? empty(`No run is ${state}`)
      : empty("No runs yet", "A request, a trigger or `epicctl run` starts one.");
    fill(
      list,
      rows.size
        ? h(
            "ul.runs",
            [...rows.values()].map((one) => one.element),
          )
        : none,
    );
    more.hidden = newest.length < limit;
    fill(fresh);
  }

  const read = (count) => get("/v1/runs", { query: { limit: count, results: false, state }, signal });

  async function extend() {
    await read(limit + PAGE).then((found) => (([newest, limit] = [found, limit + PAGE]), draw()), onError);
  }

  // The newest page leaves out older rows, and those that no longer fit the filter. Only those in sight are read.
  async function updateOlder(current) {
    for (const [id, { ended, element, update }] of rows) {
      if (ended || current.has(id)) continue;
      const { top, bottom } = element.getBoundingClientRect();
      if (bottom > 0 && top < innerHeight) update(await get(route("runs", id), { signal }));
    }
  }

  let agents = you.role === "viewer" ? [] : null;
  poll(
    3,
    signal,
    async () => {
      if (!agents) {
        agents = await get("/v1/agents", { signal }); // first, as it goes above the list
        fill(asking, agents.length > 0 && card(null, composer({ agents })));
      }
      const found = await read(PAGE);
      const unseen = found.filter((run) => !rows.has(run.id));
      for (const run of found) rows.get(run.id)?.update(run);
      await updateOlder(new Set(found.map((run) => run.id)));
      if (unseen.length || limit === PAGE) [newest, limit] = [found, PAGE];
      const gone = state && found.length < PAGE && found.length - unseen.length < rows.size;
      if (!rows.size) draw();
      else fill(fresh, unseen.length ? `Show ${plural(unseen.length, "new run")}` : gone && "Refresh the list");
    },
    onError,
  );
}
