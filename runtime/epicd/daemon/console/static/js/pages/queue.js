// The inbox's list. A loop's held calls share one row.
//
// No click target moves: new rows are appended, and a decided row keeps its place until the list is tidied.

import { add, escaped, fill, h } from "../ui/dom.js";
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
  #onSelect;
  #rows = new Map();

  // With `onSelect`, each row can be ticked.
  constructor(name, onSelect) {
    [this.#name, this.#onSelect] = [name, onSelect];
    this.element = h("ul.queue", { "aria-label": `Pending ${name}`, onkeydown: step });
  }

  get rows() {
    return [...this.#rows.values()];
  }

  get selected() {
    return this.rows.filter((row) => row.box?.checked);
  }

  // The first undecided row after this one, or else from the top.
  following(row) {
    const { rows } = this;
    const place = rows.indexOf(row);
    return [...rows.slice(place + 1), ...rows.slice(0, Math.max(place, 0))].find((one) => !one.decided);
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
    if (row.box) Object.assign(row.box, { checked: false, disabled: true });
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
    const box = this.#onSelect && h("input", { type: "checkbox", onchange: this.#onSelect });
    const row = { link: h("a"), state: h("span"), box };
    add(this.element, h("li", box && h("label", box), row.link));
    this.#rows.set(key, row);
    return row;
  }

  // A batch's row changes as its calls are decided, and opens again if its loop offers more.
  #draw(row, item) {
    const same = row.item?.id === item.id && row.item.count === item.count;
    if (same && row.decided !== "closed") return;
    Object.assign(row, { item, decided: null, address: item.count > 1 ? item.batch : item.id });
    row.link.classList.remove("decided");
    if (row.box) Object.assign(row.box, { disabled: false, ariaLabel: escaped(`Select ${item.tool} ${item.summary}`) });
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
