import { get } from "../api.js";
import { providerButton } from "../oidc.js";
import { retrying } from "../polling.js";
import { session } from "../session.js";
import { fill, h } from "../ui/dom.js";
import { brand, errorBox, failure, field, fold } from "../ui/components.js";

function fullPage(title, ...content) {
  document.title = `${title} · epicd`;
  document.body.className = "gate";
  fill(document.body, h("main", brand(), h("section.card", h("h1", title), content)));
}

export function login(notice, begin, signal) {
  const said = h("div.slot", notice && failure({ message: notice }));
  const token = h("input", { type: "password", required: true, autocomplete: "off", placeholder: "epicd_tk_…" });

  async function onsubmit(event) {
    event.preventDefault();
    const given = token.value.trim();
    const refused = (error) => void fill(said, failure(error));
    if (!/^[\w-]+$/.test(given)) return refused({ message: "that is not a token; one begins with `epicd_tk_`" });
    if (!(await retrying(signal, () => get("/v1/status", { token: given, signal }), refused))) return;
    session.keep(given);
    begin();
  }

  const otherWays = h(
    "div.stack",
    h("p", "On the daemon's host, run this and open the link that it prints:"),
    h("pre.code", "epicctl console"),
    h("p.or", "or"),
    h("form.stack", { onsubmit }, field("Paste a token that you were given", token), h("button.primary", "Log in")),
  );
  const [errors, onError] = errorBox();
  fullPage("Log in", said, errors, otherWays);
  const others = fold("Other ways to log in", () => otherWays);

  async function offerProvider() {
    const button = await providerButton(said);
    onError(null);
    if (button) otherWays.replaceWith(button, others);
  }

  retrying(signal, offerProvider, onError);
}

export function unreachable(error, retry) {
  fullPage("No answer", failure(error), h("button.primary", { onclick: retry }, "Try again"));
}
