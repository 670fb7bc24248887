// A run's artifacts: draws widgets, previews pictures and text, and downloads any file.

import { get, open, route } from "../api.js";
import { retrying } from "../polling.js";
import { chart } from "../ui/chart.js";
import { add, fill, h, escaped } from "../ui/dom.js";
import { bytes } from "../ui/format.js";
import { icon } from "../ui/icons.js";
import { errorBox, failure, fold, later, longText } from "../ui/components.js";
import { numeric, table } from "../ui/table.js";

const WIDGET = "application/x.widget+json";
const PICTURE = /^image\/(png|jpeg|gif|webp)$/;
const TEXT = /^text\/|^application\/json$|[/+]xml$/;
const MAX_NAMED = 20; // bars that each get a labelled row

function widget({ type, title, columns, rows }) {
  const text = (cell) => (cell == null ? "" : String(cell));
  if (!rows.length) return h("p.muted", "It has no rows.");
  if (type === "table") {
    const heads = columns.map((name, at) => (rows.every((row) => typeof row[at] === "number") ? numeric(name) : name));
    return table(
      title || "Table",
      heads,
      rows.map((row) => row.map(text)),
    );
  }
  const amount = (cell) => (cell == null || !Number.isFinite(Number(cell)) ? null : Number(cell)); // it may be redacted
  const series = columns.slice(1).map((name, at) => ({ name, values: rows.map((row) => amount(row[at + 1])) }));
  return chart({
    type: type === "bar" && rows.length <= MAX_NAMED ? "rows" : type,
    title: title || "Chart",
    x: columns[0],
    y: series.length === 1 ? series[0].name : "value",
    labels: rows.map((row) => text(row[0])),
    series,
    format: String,
  });
}

export function artifactList(run, signal) {
  const element = h("div.slot.stack");
  const [errors, onError] = errorBox();
  const shown = new Set();
  const path = (artifact) => route("runs", run, "artifacts", artifact.id);
  const content = async (artifact) => (await open("GET", path(artifact), { signal })).blob();

  function address(blob) {
    const url = URL.createObjectURL(blob);
    signal.addEventListener("abort", () => URL.revokeObjectURL(url));
    return url;
  }

  function file(artifact) {
    const said = h("div.slot");
    // As plain bytes, whatever it is: a blob has this page's origin.
    const keep = (blob) =>
      h("a", {
        href: address(blob.slice(0, blob.size, "application/octet-stream")),
        download: escaped(artifact.name),
      }).click();
    const save = () =>
      retrying(
        signal,
        async () => (keep(await content(artifact)), fill(said)),
        (error) => fill(said, failure(error)),
      );
    const read = async () => longText(await (await content(artifact)).text());
    return [
      h(
        "header",
        h("h3", artifact.name),
        h("span.muted", bytes(artifact.size)),
        h("button", { onclick: save, "aria-label": `Save ${artifact.name}` }, icon("save"), "Save"),
      ),
      PICTURE.test(artifact.media_type) &&
        later(signal, () => content(artifact).then((blob) => h("img", { src: address(blob), alt: artifact.name }))),
      TEXT.test(artifact.media_type) && fold("Show as text", () => later(signal, read)),
      said,
    ];
  }

  function draw(artifacts) {
    for (const one of artifacts.filter(({ id }) => !shown.has(id))) {
      shown.add(one.id);
      const drawn = () => [
        h("header", h("h3", one.name)),
        later(signal, () => get(path(one), { signal }).then(widget)),
      ];
      add(element, h("section.artifact", one.media_type === WIDGET ? drawn() : file(one)));
    }
  }

  async function load() {
    draw(await get(route("runs", run, "artifacts"), { signal }));
    onError(null);
  }

  return { element: [element, errors], refresh: () => retrying(signal, load, onError) };
}
