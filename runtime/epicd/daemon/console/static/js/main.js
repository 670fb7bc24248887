// Starts a session, and shows the page that the address names.

import { request, get, post } from "./api.js";
import { finishLogin, isBackFromProvider } from "./oidc.js";
import { audit } from "./pages/audit.js";
import { dashboards } from "./pages/dashboards.js";
import { health } from "./pages/health.js";
import { inbox } from "./pages/inbox.js";
import { login, unreachable } from "./pages/login.js";
import { run } from "./pages/run.js";
import { runs } from "./pages/runs.js";
import { undos } from "./pages/undos.js";
import { retrying } from "./polling.js";
import { destination, drafts, session } from "./session.js";
import { shell } from "./shell.js";
import { applyTheme } from "./theme.js";
import { fill } from "./ui/dom.js";
import { empty } from "./ui/components.js";

const PAGES = { approvals: inbox, reviews: inbox, runs: (at) => (at.id ? run(at) : runs(at)), undos };
const HOST_PAGES = { audit, health, dashboards };

let visit = new AbortController(); // ends with the session
let page = null;
let show = () => {};

function end() {
  visit.abort();
  page?.ending.abort();
  [visit, page, show] = [new AbortController(), null, () => {}];
}

function askToLogIn(notice) {
  end();
  if (location.hash.startsWith("#/")) destination.set(location.hash); // a login link may open in another tab
  login(notice, begin, visit.signal);
}

session.onExpiry = () => {
  session.forget();
  askToLogIn("your session has ended: it ran out, or was revoked");
};

session.watch(() => {
  if (session.token) return begin();
  end();
  login(null, begin, visit.signal);
});

async function logOut() {
  end();
  drafts.clear();
  history.replaceState(null, "", location.pathname); // the next person starts afresh
  const failure = await request("DELETE", "/v1/console/session").then(
    () => null,
    (error) => error,
  );
  session.forget();
  const left = failure && failure.status !== 401;
  askToLogIn(left ? `this browser has forgotten the session, but could not revoke it: ${failure.message}` : null);
}

async function begin() {
  end();
  const { signal } = visit;
  const status = await retrying(
    signal,
    () => get("/v1/status", { signal }),
    (error) => (error.status === 403 ? askToLogIn(error.message) : unreachable(error, begin)),
  );
  if (!status) return;
  const { you } = status;
  destination.remove();
  const frame = shell(you, logOut, visit.signal);
  const pages = new Map(Object.entries(you.tenant ? PAGES : { ...PAGES, ...HOST_PAGES }));
  show = () => {
    const [path, search] = location.hash.replace(/^#\/?/, "").split("?");
    const [name, id] = (path || "approvals").split("/");
    if (page?.name === name && page.select) return page.select(id);
    const moved = Boolean(page);
    page?.ending.abort();
    const ending = new AbortController();
    const at = {
      name,
      id,
      query: new URLSearchParams(search),
      you,
      signal: ending.signal,
      reload: show,
      root: frame.open(name),
    };
    const absent = () => void fill(at.root, empty("There is no such page", "Choose one from the menu."));
    page = { name, ending, ...(pages.get(name) ?? absent)({ ...at, waiting: frame.waiting }) };
    if (moved && !at.root.contains(document.activeElement)) at.root.focus({ preventScroll: true });
  };
  show();
}

async function redeem(code) {
  history.replaceState(null, "", location.pathname + (destination.get() ?? ""));
  end();
  const earlier = session.token;
  try {
    session.keep((await post("/v1/console/session", { code }, { token: null })).token);
  } catch (error) {
    return earlier ? begin() : askToLogIn(error.message);
  }
  if (earlier) request("DELETE", "/v1/console/session", { token: earlier }).catch(() => {}); // it may have expired
  return begin();
}

async function returnFromProvider() {
  try {
    session.keep(await finishLogin());
  } catch (error) {
    return askToLogIn(error.message);
  }
  return begin();
}

const codeInAddress = () => new URLSearchParams(location.hash.slice(1)).get("code");

applyTheme();
addEventListener("hashchange", () => (codeInAddress() ? redeem(codeInAddress()) : show()));
if (codeInAddress()) redeem(codeInAddress());
else if (isBackFromProvider()) returnFromProvider();
else if (session.token) begin();
else askToLogIn(null);
