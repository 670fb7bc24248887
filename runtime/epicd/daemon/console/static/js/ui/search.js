// What the lists of runs and of records share: a search form whose values are in the address, and a memory of the rows.

import { field, fold } from "./components.js";
import { h } from "./dom.js";
import { zone } from "./format.js";

const TIMES = ["since", "until"];
const left = new Map(); // by page: its rows when the person last left it

export function searchAddress(page, values) {
  const given = new URLSearchParams(Object.entries(values).filter(([, value]) => value));
  return `#/${page}${given.size ? `?${given}` : ""}`;
}

// The address's values of these names, as the API takes them. A time in the address is the browser's local time.
export function searchQuery(query, names) {
  const inUtc = (value) => new Date(value).toJSON() ?? value;
  const given = ["q", ...names, ...TIMES].filter((name) => query.get(name));
  return Object.fromEntries(given.map((name) => [name, TIMES.includes(name) ? inUtc(query.get(name)) : query.get(name)]));
}

// `filters` gives each filter's label, and its placeholder or its choices.
export function searchForm({ name: page, query, reload }, example, filters) {
  const input = (name, more) =>
    h("input", { name, value: query.get(name), autocapitalize: "none", spellcheck: "false", ...more });
  const select = (name, choices) =>
    h(
      "select",
      { name },
      h("option", { value: "" }, "any"),
      choices.map((one) => h("option", { selected: query.get(name) === one }, one)),
    );
  const more = fold("Filters", () =>
    h(
      "div.filters",
      Object.entries(filters).map(([name, [label, hint]]) =>
        field(label, Array.isArray(hint) ? select(name, hint) : input(name, { placeholder: hint })),
      ),
      field(`From (${zone()})`, input("since", { type: "datetime-local" })),
      field(`Before (${zone()})`, input("until", { type: "datetime-local" })),
    ),
  );
  more.open = [...Object.keys(filters), ...TIMES].some((name) => query.get(name));

  function onsubmit(event) {
    event.preventDefault();
    const typed = [...new FormData(event.target)].map(([name, value]) => [name, value.trim()]);
    history.replaceState(null, "", searchAddress(page, Object.fromEntries([...query, ...typed])));
    reload();
    document.querySelector(".search input")?.focus();
  }

  const words = input("q", { type: "search", "aria-label": "Words to find", placeholder: example, maxlength: 200 });
  return h("form.search", { onsubmit, role: "search" }, h("div.words", words, h("button.primary", "Search")), more);
}

export const addressLeft = (page) => left.get(page)?.address ?? `#/${page}`;

// Returns `{rows, scroll}` if the person has come back to this list from a run. `current` gives the rows to remember.
export function rowsFromBefore({ name, you, signal }, current) {
  const [address, before] = [location.hash, left.get(name)];
  left.delete(name);
  signal.addEventListener("abort", () => {
    if (location.hash.startsWith("#/runs/")) left.set(name, { address, you, rows: current(), scroll: scrollY });
  });
  return before?.address === address && before.you === you && before.rows.length ? before : null;
}
