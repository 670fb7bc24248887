// Draws a chart as SVG, at its container's width, so that text keeps its size on any screen.

import { s } from "./dom.js";

const LETTER_WIDTH = 6.6; // approximate, in pixels
const ROW = 26;

const clip = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);
const longest = (texts) => texts.reduce((most, text) => Math.max(most, text.length), 0);

// Round values from the lowest to the highest, with zero among them.
function ticksFor(spans, whole, count) {
  const ends = spans.flat(2);
  const low = ends.reduce((least, one) => Math.min(least, one), 0);
  const high = ends.reduce((most, one) => Math.max(most, one), 0) || (low ? 0 : 1);
  const rough = (high - low) / count;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = Math.max(
    whole ? 1 : 0,
    [1, 2, 5, 10].map((one) => one * power).find((one) => one >= rough) || high - low,
  );
  const first = Math.floor(low / step);
  return Array.from({ length: Math.ceil(high / step) - first + 1 }, (_, at) => (first + at) * step);
}

// For each series and label, the two values between which its mark lies.
function spansOf(series, stacked) {
  const reached = [];
  return series.map((one) =>
    one.values.map((value, at) => {
      const from = (stacked && reached[at]) || 0;
      return [from, (reached[at] = from + (value ?? 0))];
    }),
  );
}

export function plot({ type, title, x, y, labels, series, tick, width, point }) {
  const lying = type === "rows";
  const spans = spansOf(series, type === "stack");
  const whole = series.every((one) => one.values.every((value) => Number.isInteger(value ?? 0)));
  const ticks = ticksFor(spans, whole, lying && width < 500 ? 3 : 4);
  const letters = Math.min(longest(labels), lying ? Math.floor((width * 0.4) / LETTER_WIDTH) : 14);
  const left = 30 + LETTER_WIDTH * (lying ? letters : longest(ticks.map(tick)));
  const [right, top] = [width - (lying ? 22 : 8), 8];
  const bottom = top + (lying ? labels.length * Math.max(ROW, 11 * series.length + 8) : 170);
  const band = (lying ? bottom - top : right - left) / labels.length;

  const share = (value) => (value - ticks[0]) / (ticks.at(-1) - ticks[0]);
  const level = (value) => (lying ? left + share(value) * (right - left) : bottom - share(value) * (bottom - top));
  const middle = (at) => (lying ? top : left) + (at + 0.5) * band;
  const coordinates = (along, across) => (lying ? `${across} ${along}` : `${along} ${across}`);

  const sideBySide = type === "stack" ? 1 : series.length;
  const thick = Math.min(band * 0.72, 44 * sideBySide) / sideBySide;
  const bar =
    (place) =>
    ([from, to], at) => {
      const start = middle(at) + thick * ((place % sideBySide) - sideBySide / 2);
      const corners = [
        [start, from],
        [start, to],
        [start + thick, to],
        [start + thick, from],
      ];
      return from === to ? "" : `M${corners.map(([along, value]) => coordinates(along, level(value))).join("L")}z`;
    };
  // A missing value breaks the line, and `h0` leaves a dot where a value stands alone.
  const line = (value, at, all) =>
    value == null ? "" : `${all[at - 1] == null ? "M" : "L"}${coordinates(middle(at), level(value))}h0`;
  const marks = series.map((one, place) =>
    type === "line"
      ? s(`path.line.${one.tone}`, { d: one.values.map(line).join("") })
      : s(`path.bars.${one.tone}.${thick < 1 ? "thin" : ""}`, { d: spans[place].map(bar(place)).join("") }),
  );

  const beside = (at, text) => s("text.end", { x: left - 8, y: at + 4 }, text);
  const below = (at, text) => s("text", { x: at, y: bottom + 17 }, text);
  const each = lying ? 1 : Math.ceil((letters * LETTER_WIDTH + 14) / band);
  const fits = (at) => at % each === 0 && (lying || middle(at) + (letters * LETTER_WIDTH) / 2 <= width);
  const cursor = s("path.cursor");

  function follow(event) {
    const box = event.currentTarget.getBoundingClientRect();
    const at = Math.floor((lying ? event.clientY - box.top - top : event.clientX - box.left - left) / band);
    const within = event.type !== "pointerleave" && at >= 0 && at < labels.length;
    const across = [ticks[0], ticks.at(-1)].map((value) => coordinates(middle(at), level(value)));
    cursor.setAttribute("d", within ? `M${across.join("L")}` : "");
    cursor.setAttribute("stroke-width", Math.max(band, 1));
    point(within ? at : null, event.clientX - box.left < width / 2);
  }

  const about = `${title}: ${y} by ${x}. The figures are in the table that follows.`;
  return s(
    "svg",
    { width, height: bottom + 42, role: "img", "aria-label": about, onpointermove: follow, onpointerleave: follow },
    cursor,
    ticks.map((value) => [
      s(`path.${value ? "grid" : "zero"}`, {
        d: lying ? `M${level(value)} ${top}V${bottom}` : `M${left} ${level(value)}H${right}`,
      }),
      (lying ? below : beside)(level(value), tick(value)),
    ]),
    marks,
    labels.map((label, at) => fits(at) && (lying ? beside : below)(middle(at), clip(label, letters))),
    s("text.axis", { x: (left + right) / 2, y: bottom + 37 }, clip(lying ? y : x, 40)),
    s("text.axis", { transform: `translate(11 ${(top + bottom) / 2}) rotate(-90)` }, clip(lying ? x : y, 26)),
  );
}
