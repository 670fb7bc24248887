// The queue of approvals or of reviews, beside the open item.
//
// No click target moves: new items are appended, a decided item keeps its place until the list is
// tidied, and only the user changes which item is open.

import { countLabel, MAX_LISTED } from "../shell.js";
import { add, fill, h } from "../ui/dom.js";
import { badge, empty, heading, loading, tabs, errorBox, when } from "../ui/components.js";
import { inboxItem } from "./inbox_item.js";

const NOTHING = {
  approvals: ["Nothing waits for approval", "A call that needs a person appears here as soon as it is held."],
  reviews: ["Nothing to review", "A call of the `escalate` tier runs at once, and then appears here."],
};

export function inbox({ name, id, root, you, signal, waiting }) {
  const rows = new Map();
  const counts = { approvals: h("span.tally"), reviews: h("span.tally") };
  const list = h("ul.queue", { "aria-label": `Pending ${name}`, onkeydown: step });
  const tidy = h("button", { hidden: true, onclick: dropDecided }, "Clear decided");
  const [below, detail, news] = [h("div", loading()), h("div.detail"), h("p.hidden", { role: "status" })];
  const [errors, onError] = errorBox();
  const panes = h("div.inbox", h("div.stack", list, below, tidy), detail);
  const choice = (title, one) => [[title, counts[one]], `#/${one}`, one === name];
  let open = null;
  let first = true;

  fill(
    root,
    heading("Inbox", tabs("Queues", [choice("Approvals", "approvals"), choice("Reviews", "reviews")])),
    errors,
    panes,
    news,
  );

  function row(item) {
    const state = h("span", item.risk === "high" && badge("high risk", "bad"));
    const link = h(
      "a",
      { href: `#/${name}/${item.id}` },
      h("span.top", h("strong.mono", item.tool), state),
      h("span.mono.summary", item.summary || "no arguments"),
      h("span.muted", item.agent, " · ", when(item.created_at)),
    );
    add(list, h("li", link));
    return { link, state };
  }

  function settle(id, state) {
    const found = rows.get(id);
    if (!found || (found.decided && !state)) return;
    found.decided = true;
    found.link.classList.add("decided");
    fill(found.state, badge(state ?? "closed"));
    tidy.hidden = false;
  }

  function dropDecided() {
    for (const [id, { link, decided }] of rows) {
      if (decided && rows.delete(id)) link.parentElement.remove();
    }
    tidy.hidden = true;
    (list.querySelector("a") ?? root).focus();
    waiting.refresh().catch(onError);
  }

  function update(queues) {
    onError(null);
    for (const [queue, count] of Object.entries(counts)) fill(count, countLabel(queues[queue]));
    const pending = new Set(queues[name].map((item) => item.id));
    const fresh = queues[name].filter((item) => !rows.has(item.id));
    for (const item of fresh) rows.set(item.id, row(item));
    for (const id of rows.keys()) if (!pending.has(id)) settle(id);
    if (fresh.length && !first) fill(news, `New: ${fresh.at(-1).tool}. ${pending.size} pending.`);
    const capped =
      pending.size >= MAX_LISTED &&
      h("p.muted", `These are the oldest ${MAX_LISTED}. More follow as they are decided.`);
    if (first || fresh.length || !rows.size) fill(below, rows.size ? capped : empty(...NOTHING[name]));
    panes.classList.toggle("bare", !rows.size && !open);
    if (!open && fresh.length) openOldest();
    first = false;
    mark();
  }

  const oldestBut = (id) => [...rows].find(([other, { decided }]) => other !== id && !decided)?.[0];

  // On a wide screen, an item is always open beside the list.
  function openOldest() {
    const id = oldestBut(null);
    if (!id || !matchMedia("(min-width: 1000px)").matches) return;
    history.replaceState(null, "", `#/${name}/${id}`);
    select(id, false);
  }

  function mark() {
    for (const [id, { link }] of rows) link.ariaCurrent = id === open?.id ? "true" : null;
  }

  function step(event) {
    const item = event.target.closest("li");
    const next = { ArrowDown: item?.nextElementSibling, ArrowUp: item?.previousElementSibling }[event.key];
    if (!next) return;
    event.preventDefault();
    next.firstElementChild.focus();
  }

  function select(id, asked = true) {
    const last = open;
    last?.ending.abort();
    open = id ? { id, ending: new AbortController() } : null;
    panes.classList.toggle("open", Boolean(id));
    mark();
    if (!id) {
      fill(detail);
      rows.get(last?.id)?.link.focus();
      return openOldest();
    }
    const next = () => oldestBut(id);
    const ending = AbortSignal.any([signal, open.ending.signal]);
    fill(
      detail,
      inboxItem({ queue: name, id, you, signal: ending, next, focus: asked, settled: (state) => settle(id, state) }),
    );
    if (asked) scrollTo(0, 0);
  }

  select(id, false);
  waiting.watch(update, signal).catch((error) => signal.aborted || onError(error));
  return { select };
}
