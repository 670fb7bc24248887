// The newest runs that fit a search. Rows update in place and new rows wait behind a button, so that no click target moves.

import { get, route } from "../api.js";
import { poll } from "../polling.js";
import { add, fill, h } from "../ui/dom.js";
import { plural } from "../ui/format.js";
import { badge, card, empty, heading, loading, tabs, errorBox, when } from "../ui/components.js";
import { rowsFromBefore, searchAddress, searchForm, searchQuery } from "../ui/search.js";
import { composer } from "./composer.js";

const PAGE = 50;
const STATES = ["Running", "Waiting", "Failed", "Completed", "Expired", "Cancelled"];
const FINAL = ["completed", "cancelled"]; // a failed or expired run can be retried
const SETBACKS = ["unknown", "failed", "denied", "expired"];

const titleOf = (run) =>
  run.input || (run.trigger ? `Fired by ${run.trigger}` : (run.calls.at(-1)?.tool ?? "No request"));

function tally({ calls }) {
  const count = (state) => calls.filter((one) => one.state === state && !one.superseded).length;
  const worst = SETBACKS.find(count);
  return worst ? h("b", `${count(worst)} ${worst}`) : plural(calls.length, "call");
}

function row(run) {
  const [status, calls, why] = [h("span.state"), h("span.muted.made"), h("span.muted.why")];
  const link = h(
    "a",
    { href: `#/runs/${run.id}` },
    status,
    h("span.headline", titleOf(run).slice(0, 200)),
    h("span.muted.who", `${run.agent} · ${run.caller}`),
    calls,
    when(run.created_at),
    why,
  );
  const self = { element: h("li", link), update };
  function update(now) {
    self.run = now;
    fill(status, badge(now.state));
    fill(calls, tally(now));
    fill(why, now.reason);
    why.title = now.reason ?? "";
  }
  update(run);
  return self;
}

export function runs(at) {
  const { root, query, you, signal } = at;
  const filter = searchQuery(query, ["agent", "state"]);
  const [asking, list] = [h("div.slot"), h("div", loading())];
  const fresh = h("button.fresh", { onclick: () => (draw(newest), list.querySelector("a")?.focus()) });
  const more = h("button", { hidden: true, onclick: extend }, "Show older runs");
  const [errors, onError] = errorBox();
  const states = ["All", ...STATES].map((title) => {
    const state = title === "All" ? undefined : title.toLowerCase();
    return [title, searchAddress("runs", { ...Object.fromEntries(query), state }), state === filter.state];
  });
  let [rows, newest] = [new Map(), []];

  const form = searchForm(at, "an address, a tool or a person", { agent: ["Agent"] });
  fill(root, heading("Runs"), asking, form, h("div.toolbar", tabs("States", states), fresh), list, more, errors);

  function append(found) {
    const added = found.filter((run) => !rows.has(run.id)).map(row);
    for (const one of added) rows.set(one.run.id, one);
    add(
      list.firstChild,
      added.map((one) => one.element),
    );
    more.hidden = !found.length || found.length % PAGE > 0;
  }

  function draw(found) {
    const none = Object.keys(filter).length
      ? empty("No run matches")
      : empty("No runs yet", "A request, a trigger or `epicctl run` starts one.");
    rows = new Map();
    fill(list, found.length ? h("ul.runs") : none);
    append(found);
    fill(fresh);
  }

  const read = (before) => get("/v1/runs", { query: { ...filter, before, limit: PAGE, results: false }, signal });

  async function extend() {
    await read([...rows.keys()].at(-1)).then(append, onError);
  }

  // The newest page leaves out older rows, and those that no longer fit the filter. Only those in sight are read.
  async function updateOlder(current) {
    for (const [id, { run, element, update }] of rows) {
      if (FINAL.includes(run.state) || current.has(id)) continue;
      const { top, bottom } = element.getBoundingClientRect();
      if (bottom > 0 && top < innerHeight) update(await get(route("runs", id), { signal }));
    }
  }

  const before = rowsFromBefore(at, () => [...rows.values()].map((one) => one.run));
  let isNew = true;
  poll(
    filter.q ? 15 : 3,
    signal,
    async () => {
      if (isNew) {
        const agents = you.role === "viewer" ? [] : await get("/v1/agents", { signal }); // first, as it goes above the list
        fill(asking, agents.length > 0 && card(null, composer({ agents })));
        if (before) (draw(before.rows), scrollTo(0, before.scroll));
        isNew = false;
      }
      newest = await read();
      const unseen = newest.filter((run) => !rows.has(run.id));
      for (const run of newest) rows.get(run.id)?.update(run);
      await updateOlder(new Set(newest.map((run) => run.id)));
      const gone = filter.state && newest.length < PAGE && newest.length - unseen.length < rows.size;
      if (!rows.size) draw(newest);
      else fill(fresh, unseen.length ? `Show ${plural(unseen.length, "new run")}` : gone && "Refresh the list");
    },
    onError,
  );
}
