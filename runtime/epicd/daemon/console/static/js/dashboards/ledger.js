import { get } from "../api.js";
import { fill, h } from "../ui/dom.js";
import { number, percent, plural, sum } from "../ui/format.js";
import { badge, card, empty, field, fold, later, runLink, tiles, when } from "../ui/components.js";
import { chartCard, grid, overTime, pick } from "./cards.js";

const TONES = { undisputed: "hue0", contradicted: "bad" };
const HINT = "`epicctl research` enters claims in the ledger.";
const MAX_CLAIMS = 30;

// A location is shown and not linked: it comes from an untrusted web page.
const citation = (one) =>
  h("li", h("q", one.quote), h("p.muted", [one.title, one.location, one.source].filter(Boolean).join(" · ")));

function claim(one) {
  return h(
    "li",
    h(
      "header",
      h("p", one.text),
      one.contradictions.length > 0 && badge("contradicted", "bad"),
      badge(`confidence ${one.confidence.toFixed(2)}`, "plain"),
    ),
    h("p.muted", one.agent, " · ", when(one.created_at), " · ", runLink(one.run)),
    one.contradictions.length > 0 &&
      h(
        "p.muted",
        "Against: ",
        one.contradictions.slice(0, 1).map((other) => h("q", other.text)),
      ),
    fold(plural(one.citations.length, "citation"), () => h("ul.stack", one.citations.map(citation))),
  );
}

function claims(signal) {
  const [text, contradicted] = [
    h("input", { type: "search", maxlength: 2000 }),
    h("input", { type: "checkbox", onchange: search }),
  ];
  const found = h("div");

  function search(event) {
    event?.preventDefault();
    const query = { text: text.value, contradicted: contradicted.checked, limit: MAX_CLAIMS };
    const drawn = (all) => (all.length ? h("ul.claims", all.map(claim)) : empty("No claim found", HINT));
    fill(
      found,
      later(signal, () => get("/v1/ledger", { query, signal }).then(drawn)),
    );
  }

  search();
  const only = h("label.check", contradicted, "Only contradicted");
  return card(
    "Newest claims",
    h("form.composer", { onsubmit: search, role: "search" }, field("Words", text), only, h("button", "Search")),
    found,
  );
}

export function ledger(data, signal) {
  const [undisputed, contradicted] = [data.claims.undisputed, data.claims.contradicted].map(sum);
  const all = undisputed + contradicted;
  const confident = sum(Object.values(data.confidence).flatMap((tenths) => tenths.slice(7)));
  return [
    tiles([
      ["Claims", number(all), `from ${plural(data.questions, "question")}`],
      ["Confident", number(confident), all > 0 && `${percent(confident / all)} have 0.7 or more`],
      ["Contradicted", number(contradicted), all > 0 && `${percent(contradicted / all)} of them`],
      ["Searches saved", number(data.searches_saved), "premium, and known to be empty"],
    ]),
    grid(
      overTime(data, "Claims entered", { y: "Claims", series: pick(data.claims, TONES), hint: HINT }),
      chartCard("Claims, by confidence", {
        type: "stack",
        x: "Confidence, from",
        y: "Claims",
        labels: data.confidence.undisputed.map((_, tenth) => (tenth / 10).toFixed(1)),
        series: pick(data.confidence, TONES),
        hint: HINT,
      }),
    ),
    claims(signal),
  ];
}
