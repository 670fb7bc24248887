// Builds elements. A string always becomes a text node, with invisible characters shown as code points.

const SVG = "http://www.w3.org/2000/svg";
// Controls, bidi marks, fillers, selectors, unassigned and private characters, and spaces that pass for the usual one.
const INVISIBLE = /((?:(?![ \n\t\u3000])[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800])+)/u;
const MAX_MARKS = 500; // in one text; further ones are still escaped, but not highlighted
const MAX_BREAKABLE = 2000; // characters

const codePoint = (character) => `U+${character.codePointAt(0).toString(16).toUpperCase().padStart(4, "0")}`;
const codePoints = (run) => Array.from(run, codePoint).join(" ");

export const hasInvisible = (text) => INVISIBLE.test(text);

// For attributes and SVG, which cannot hold a highlighting element.
export const escaped = (text) =>
  text
    .split(INVISIBLE)
    .map((part, at) => (at % 2 ? `⟦${codePoints(part)}⟧` : part))
    .join("");

// Lets a long name wrap between its words, as in "firewall.block_ip".
function breakable(text) {
  if (text.length > MAX_BREAKABLE || !/\S{14}/.test(text)) return [text];
  return text.split(/(?<=[\p{L}\d][._/:@=,])(?=\p{L})/u).flatMap((word, at) => (at ? [h("wbr"), word] : word));
}

function visible(text) {
  const parts = text.split(INVISIBLE);
  if (parts.length > 2 * MAX_MARKS) return [escaped(text)];
  return parts.flatMap((part, at) =>
    at % 2 ? h("span.unseen", { title: "An invisible character" }, codePoints(part)) : breakable(part),
  );
}

export function fill(element, ...children) {
  element.replaceChildren();
  return add(element, ...children);
}

export function add(element, ...children) {
  for (const child of children.flat(Infinity)) {
    if (child instanceof Node) element.append(child);
    else if (child == null || child === false) continue;
    else if (element.namespaceURI === SVG) element.append(escaped(String(child)));
    else element.append(...visible(String(child)));
  }
  return element;
}

function build(element, classes, rest) {
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  element.classList.add(...classes.filter(Boolean));
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value != null && value !== false) element.setAttribute(name, value === true ? "" : escaped(String(value)));
  }
  return add(element, rest);
}

// h("a.button.primary", { href }, "Open"). The attributes may be left out.
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  return build(document.createElement(tag), classes, rest);
}

export function s(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  return build(document.createElementNS(SVG, tag), classes, rest);
}
