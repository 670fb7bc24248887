// Logging in through an OpenID Connect provider: the way there, and the way back to the page that was asked for.

import { get, post } from "./api.js";
import { failure } from "./ui/components.js";
import { fill, h } from "./ui/dom.js";

// Not sessionStorage, since a phone may come back from the provider's app in a new tab.
const KEY = "epicd.logins";
const MAX_BEGUN = 5;

const begun = () => JSON.parse(localStorage.getItem(KEY)) ?? [];
const keep = (logins) => localStorage.setItem(KEY, JSON.stringify(logins.slice(-MAX_BEGUN)));

async function leave() {
  const { url, state, attempt } = await post("/v1/console/oidc", {}, { token: null });
  keep([...begun(), { state, attempt, destination: location.hash }]);
  location.assign(url);
}

// The button that begins a login, or null if the daemon has no provider. `said` is where an error goes.
export async function providerButton(said) {
  const { provider, url } = await get("/v1/console/oidc", { token: null });
  if (!provider) return null;
  // The provider sends people back only to the daemon's own URL, so a login must begin there too.
  const onclick = () =>
    new URL(url).origin === location.origin
      ? leave().catch((error) => fill(said, failure(error)))
      : location.assign(url + location.hash);
  return h("button.primary", { onclick }, `Log in with ${provider}`);
}

export const isBackFromProvider = () => new URLSearchParams(location.search).has("state");

// Returns the session's token. Whatever happens, the address loses the code and regains the destination.
export async function finishLogin() {
  const reply = Object.fromEntries(new URLSearchParams(location.search));
  const login = begun().find((one) => one.state === reply.state);
  keep(begun().filter((one) => one.state !== reply.state));
  history.replaceState(null, "", location.pathname + (login?.destination ?? ""));
  return (await post("/v1/console/oidc/finish", { attempt: login?.attempt ?? "", reply }, { token: null })).token;
}
