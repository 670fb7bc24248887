import { get, session } from "../api.js";
import { providerButton } from "../oidc.js";
import { fill, h } from "../ui/dom.js";
import { brand, failure, field, fold } from "../ui/components.js";

function fullPage(title, ...content) {
  document.title = `${title} · epicd`;
  document.body.className = "gate";
  fill(document.body, h("main", brand(), h("section.card", h("h1", title), content)));
}

export function login(notice, begin) {
  const said = h("div.slot", notice && failure({ message: notice }));
  const token = h("input", { type: "password", required: true, autocomplete: "off", placeholder: "epicd_tk_…" });

  async function onsubmit(event) {
    event.preventDefault();
    const given = token.value.trim();
    try {
      if (!/^[\w-]+$/.test(given)) throw new Error("that is not a token; one begins with `epicd_tk_`");
      await get("/v1/status", { token: given });
    } catch (error) {
      return fill(said, failure(error));
    }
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
  fullPage("Log in", said, otherWays);
  const others = fold("Other ways to log in", () => otherWays);
  providerButton(said).then(
    (button) => button && otherWays.replaceWith(button, others),
    (error) => fill(said, failure(error)),
  );
}

export function unreachable(error, retry) {
  fullPage("No answer", failure(error), h("button.primary", { onclick: retry }, "Try again"));
}
