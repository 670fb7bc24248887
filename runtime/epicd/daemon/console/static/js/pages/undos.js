// The changes that still stand, by their undos, a page at a time.

import { get } from "../api.js";
import { poll, whenChanged } from "../polling.js";
import { fill, h } from "../ui/dom.js";
import { empty, errorBox, heading, loading, runLink, tabs } from "../ui/components.js";
import { storedUndo } from "../ui/undo.js";

const PAGE = 50;
const FILTERS = { Outstanding: "", Failed: "failed", Done: "done" };

export function undos({ root, query, signal }) {
  const [state, before] = [query.get("state") ?? "", query.get("before")];
  const address = (values) => `#/undos?${new URLSearchParams(values)}`;
  const filters = Object.entries(FILTERS).map(([title, one]) => [title, address({ state: one }), one === state]);
  const body = h("div.stack", loading());
  const [errors, onError] = errorBox();
  fill(root, heading("Undos", tabs("States", filters)), errors, body);

  const draw = whenChanged((found) => {
    const rows = found.slice(0, PAGE).map((one) => storedUndo(one, ` · ${one.agent} · `, runLink(one.run)));
    const none = empty(
      `No undo is ${state || "outstanding"}`,
      !state && "A change that has an undo is listed here until it is undone.",
    );
    fill(
      body,
      rows.length ? h("ul.undos", rows) : none,
      h(
        "div.onward",
        before && h("a.button", { href: address({ state }) }, "Newest"),
        found.length > PAGE && h("a.button", { href: address({ state, before: found[PAGE - 1].id }) }, "Older"),
      ),
    );
  });
  const read = () => get("/v1/undos", { query: { state, before, limit: PAGE + 1 }, signal });
  poll(3, signal, async () => draw(await read()), onError);
}
