// A chart, with its legend, the values under the pointer, and the same figures as a table.

import { fill, h } from "./dom.js";
import { compact, number } from "./format.js";
import { fold } from "./components.js";
import { plot } from "./plot.js";
import { numeric, table } from "./table.js";

const MAX_SERIES = 8;

// type: "stack", "bar", "line", or "rows" for bars that lie on their side.
// x and y name the axes of the labels and of the values. A series is `{name, values, tone}`.
export function chart({ type, title, x, y, labels, series, format = number, tick = compact }) {
  const drawn = series.slice(0, MAX_SERIES).map((one, at) => ({ tone: `hue${at}`, ...one }));
  const spell = (value) => (value == null ? "" : format(value));
  const canvas = h("div.canvas");
  const readout = h("p.legend.readout");
  const key = (one, ...more) => h("span", h(`i.${one.tone}`), one.name, more);

  function point(at, onTheLeft) {
    fill(readout, at != null && [h("strong", labels[at]), drawn.map((one) => key(one, h("b", spell(one.values[at]))))]);
    Object.assign(readout.style, { left: onTheLeft ? "" : "48px", right: onTheLeft ? "8px" : "" });
  }

  let width = 0;
  new ResizeObserver(([{ contentRect }]) => {
    if (!contentRect.width || width === (width = Math.floor(contentRect.width))) return;
    // In the next frame, since drawing changes the height that is being observed.
    requestAnimationFrame(() =>
      fill(canvas, plot({ type, title, x, y, labels, series: drawn, tick, width, point }), readout),
    );
  }).observe(canvas);

  const rows = () => labels.map((label, at) => [label, ...series.map((one) => spell(one.values[at]))]);
  return h(
    "figure.chart",
    drawn.length > 1 &&
      h(
        "p.legend",
        drawn.map((one) => key(one)),
      ),
    canvas,
    series.length > drawn.length && h("p.muted", `The first ${MAX_SERIES} series are drawn. The table has them all.`),
    fold("Show as a table", () => table(title, [x, ...series.map((one) => numeric(one.name))], rows())),
  );
}
