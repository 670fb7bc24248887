// The inbox's list. A loop's held calls share one row.
//
// No click target moves: new rows are appended, and a decided row keeps its place until the list is tidied.

import { add, fill, h } from "../ui/dom.js";
import { badge, when } from "../ui/components.js";
import { stateBadge } from "./decision.js";

function step(event) {
  const item = event.target.closest("li");
  const next = { ArrowDown: item?.nextElementSibling, ArrowUp: item?.previousElementSibling }[event.key];
  if (!next) return;
  event.preventDefault();
  next.querySelector("a").focus();
}

export class QueueList {
  #name;
  #rows = new Map();

  constructor(name) {
    this.#name = name;
    this.element = h("ul.queue", { "aria-label": `Pending ${name}`, onkeydown: step });
  }

  get rows() {
    return [...this.#rows.values()];
  }

  // By the id of the row's item or of its batch.
  find(id) {
    return this.#rows.get(id) ?? this.rows.find((row) => row.item.id === id);
  }

  // Returns the items that are new.
  update(items) {
    const keyOf = (item) => item.batch ?? item.id;
    const fresh = items.filter((item) => !this.#rows.has(keyOf(item)));
    for (const item of items) this.#draw(this.#rows.get(keyOf(item)) ?? this.#add(keyOf(item)), item);
    const pending = new Set(items.map(keyOf));
    for (const [key, row] of this.#rows) if (!pending.has(key) && !row.decided) this.settle(row, "closed");
    return fresh;
  }

  settle(row, state) {
    row.decided = state;
    row.link.classList.add("decided");
    fill(row.state, stateBadge(state));
  }

  dropDecided() {
    for (const [key, row] of this.#rows) if (row.decided && this.#rows.delete(key)) row.link.parentElement.remove();
  }

  mark(id) {
    const open = this.find(id);
    for (const row of this.rows) row.link.ariaCurrent = row === open ? "true" : null;
  }

  #add(key) {
    const row = { link: h("a"), state: h("span") };
    add(this.element, h("li", row.link));
    this.#rows.set(key, row);
    return row;
  }

  // A batch's row changes as its calls are decided, and opens again if its loop offers more.
  #draw(row, item) {
    const same = row.item?.id === item.id && row.item.count === item.count;
    if (same && row.decided !== "closed") return;
    Object.assign(row, { item, decided: null, address: item.count > 1 ? item.batch : item.id });
    row.link.classList.remove("decided");
    row.link.href = `#/${this.#name}/${row.address}`;
    fill(
      row.state,
      item.count > 1 ? badge(`${item.count} calls`, "info") : item.risk === "high" && badge("high risk", "bad"),
    );
    fill(
      row.link,
      h("span.top", h("strong.mono", item.tool), row.state),
      h("span.mono.summary", item.summary || "no arguments", item.count > 1 && ", …"),
      h("span.muted", item.agent, " · ", when(item.created_at)),
    );
  }
}
