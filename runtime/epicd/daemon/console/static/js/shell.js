// The frame around each page: the menu, who is logged in, and their pending approvals.

import { get } from "./api.js";
import { poll } from "./polling.js";
import { switchTheme } from "./theme.js";
import { fill, h } from "./ui/dom.js";
import { sum } from "./ui/format.js";
import { icon } from "./ui/icons.js";
import { brand } from "./ui/components.js";

export const MAX_LISTED = 200; // the daemon's limit
export const countLabel = (list) => `${sum(list.map((row) => row.count))}${list.length >= MAX_LISTED ? "+" : ""}`;

const TITLES = { approvals: "Inbox", runs: "Runs", undos: "Undos" };
const HOST_TITLES = { audit: "Audit", dashboards: "Dashboards", health: "Health" };

export function shell(you, logOut, signal) {
  const titles = you.tenant ? TITLES : { ...TITLES, ...HOST_TITLES };
  const count = h("span.count", { hidden: true });
  const links = Object.entries(titles).map(([name, title]) =>
    h("a", { href: `#/${name}`, "data-page": name }, icon(name), h("span", title), name === "approvals" && count),
  );
  const offline = h("p.offline", { role: "status" });
  const tool = (label, name, onclick) => h("button.quiet", { onclick, title: label, "aria-label": label }, icon(name));
  let main = h("main");
  let title = "";

  document.body.className = "shell";
  fill(
    document.body,
    h("button.skip", { onclick: () => main.focus() }, "Skip to the page"),
    h(
      "header.side",
      brand(),
      h("nav", { "aria-label": "Pages" }, links),
      h(
        "div.you",
        h("p", h("strong", you.user), h("span", you.role)),
        tool("Switch between light and dark", "theme", switchTheme),
        tool("Log out", "leave", logOut),
      ),
    ),
    main,
    offline,
  );

  const updateTitle = () => (document.title = `${count.hidden ? "" : `(${count.textContent}) `}${title} · epicd`);
  const waiting = new PendingQueues(signal, (approvals) => {
    count.hidden = !approvals.length;
    fill(count, countLabel(approvals));
    updateTitle();
  });
  poll(
    2,
    signal,
    () => waiting.refresh(),
    (error) => {
      const lost = error?.status === 403 ? error.message : "The daemon cannot be reached. Trying again…";
      if (offline.textContent !== (error ? lost : "")) fill(offline, error && lost);
    },
  );

  return {
    waiting,
    // A new element each time, so that a late reply cannot draw over the next page.
    open(name) {
      const current = name === "reviews" ? "approvals" : name;
      for (const link of links) link.ariaCurrent = link.dataset.page === current ? "page" : null;
      title = Object.hasOwn(titles, current) ? titles[current] : "No such page";
      updateTitle();
      main.replaceWith((main = h("main", { tabindex: -1 })));
      scrollTo(0, 0);
      return main;
    },
  };
}

// Polls pending approvals, and reviews while the inbox is open, once for both the menu and the inbox.
class PendingQueues {
  #signal;
  #count;
  #watcher = null;
  #asked = 0;

  constructor(signal, count) {
    [this.#signal, this.#count] = [signal, count];
  }

  watch(watcher, signal) {
    this.#watcher = watcher;
    signal.addEventListener("abort", () => (this.#watcher = null));
    return this.refresh();
  }

  async refresh() {
    const [signal, watcher, turn] = [this.#signal, this.#watcher, ++this.#asked];
    const [approvals, reviews] = await Promise.all([
      get("/v1/console/approvals", { signal }),
      watcher && get("/v1/console/reviews", { signal }),
    ]);
    if (turn !== this.#asked) return; // a newer request is under way
    this.#count(approvals);
    if (watcher === this.#watcher) watcher?.({ approvals, reviews });
  }
}
