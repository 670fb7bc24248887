// The queue of approvals or of reviews, beside the open item. Only the user changes which item is open.

import { get, route } from "../api.js";
import { poll, whenChanged } from "../polling.js";
import { countLabel, MAX_LISTED } from "../shell.js";
import { fill, h } from "../ui/dom.js";
import { sum } from "../ui/format.js";
import { empty, heading, loading, tabs, errorBox } from "../ui/components.js";
import { stateOf } from "./decision.js";
import { inboxItem } from "./inbox_item.js";
import { pauseNotes } from "./pauses.js";
import { QueueList } from "./queue.js";
import { isSelection, selection } from "./selection.js";

const NOTHING = {
  approvals: ["Nothing waits for approval", "A call that needs a person appears here as soon as it is held."],
  reviews: ["Nothing to review", "A call of the `escalate` tier runs at once, and then appears here."],
};

export function inbox({ name, id, root, you, signal, waiting }) {
  const list = new QueueList(name, name === "approvals" && you.role !== "viewer" ? offerSelection : null);
  const together = h("a.button.primary.together", { hidden: true });
  const pauses = h("div.slot.stack");
  const counts = { approvals: h("span.tally"), reviews: h("span.tally") };
  const tidy = h("button", { hidden: true, onclick: dropDecided }, "Clear decided");
  const [below, detail, news] = [h("div", loading()), h("div.detail"), h("p.hidden", { role: "status" })];
  const [errors, onError] = errorBox();
  const panes = h("div.inbox", h("div.stack", list.element, below, together, tidy), detail);
  const choice = (title, one) => [[title, counts[one]], `#/${one}`, one === name];
  const refresh = () => waiting.refresh().catch(onError);
  let open = null;
  let first = true;

  fill(
    root,
    heading("Inbox", tabs("Queues", [choice("Approvals", "approvals"), choice("Reviews", "reviews")])),
    errors,
    pauses,
    panes,
    news,
  );

  function settled(id, state) {
    const row = list.find(id);
    if (row?.address !== id) return refresh(); // it is one of a batch
    list.settle(row, state);
    tidy.hidden = false;
  }

  function offerSelection() {
    const rows = list.selected;
    together.hidden = !rows.length;
    together.href = `#/${name}/${rows.map((row) => row.address).join()},`;
    fill(together, `Decide ${sum(rows.map((row) => row.item.count))} together`);
  }

  // An approved call may fail after its approver has moved on. A closed row was decided elsewhere, or with others.
  async function followApproved() {
    const isOpen = ({ decided, item }) => decided === "approved" || (decided === "closed" && item.count === 1);
    for (const row of list.rows.filter((one) => name === "approvals" && isOpen(one) && !one.ended)) {
      const now = await get(route("approvals", row.item.id), { signal });
      row.ended = !["held", "running"].includes(now.outcome);
      list.settle(row, stateOf(now));
    }
  }

  function dropDecided() {
    list.dropDecided();
    tidy.hidden = true;
    (list.element.querySelector("a") ?? root).focus();
    refresh();
  }

  function update(queues) {
    onError(null);
    for (const [queue, count] of Object.entries(counts)) fill(count, countLabel(queues[queue]));
    const [fresh, any] = [list.update(queues[name]), list.rows.length > 0];
    if (fresh.length && !first) fill(news, `New: ${fresh.at(-1).tool}. ${countLabel(queues[name])} pending.`);
    const capped =
      queues[name].length >= MAX_LISTED &&
      h("p.muted", `These are the oldest ${MAX_LISTED}. More follow as they are decided.`);
    if (first || fresh.length || !any) fill(below, any ? capped : empty(...NOTHING[name]));
    tidy.hidden = !list.rows.some((row) => row.decided);
    panes.classList.toggle("bare", !any && !open);
    if (!open && fresh.length) openOldest();
    first = false;
    offerSelection();
    list.mark(open?.id);
  }

  // The rest of the open item's batch comes first.
  function next() {
    const row = open.row ?? list.find(open.id);
    const hasMore = row && !row.decided && row.address !== open.id && row.item.batch && !isSelection(open.id);
    return (hasMore ? row : list.following(row))?.address;
  }

  // On a wide screen, an item is always open beside the list.
  function openOldest() {
    const id = list.following(null)?.address;
    if (!id || !matchMedia("(min-width: 1000px)").matches) return;
    history.replaceState(null, "", `#/${name}/${id}`);
    select(id, false);
  }

  function select(id, asked = true) {
    const last = open;
    last?.ending.abort();
    open = id ? { id, row: list.find(id.split(",").findLast(Boolean)), ending: new AbortController() } : null;
    panes.classList.toggle("open", Boolean(id));
    list.mark(id);
    if (!id) {
      fill(detail);
      list.find(last?.id)?.link.focus();
      return openOldest();
    }
    const at = {
      id,
      you,
      signal: AbortSignal.any([signal, open.ending.signal]),
      next,
      focus: asked,
    };
    if (isSelection(id)) fill(detail, selection({ ...at, decided: refresh }));
    else fill(detail, inboxItem({ ...at, queue: name, settled: (state) => settled(id, state) }));
    if (asked) scrollTo(0, 0);
  }

  // A click on the open batch's row changes no address, and shows the calls that its loop has offered since.
  list.element.addEventListener("click", ({ target }) => {
    if (open && isSelection(open.id) && target.closest("a")?.hash === location.hash) select(open.id);
  });

  const showPauses = whenChanged((now) => fill(pauses, pauseNotes(now, you, showPauses)));
  poll(2, signal, async () => {
    if (!you.tenant) showPauses((await get("/v1/status", { signal })).pauses);
    await followApproved();
  });

  select(id, false);
  waiting.watch(update, signal).catch((error) => signal.aborted || onError(error));
  return { select };
}
