// An argument, where it came from, and the evidence for that.

import { h, hasInvisible } from "./dom.js";
import { badge, note } from "./components.js";

const ORIGINS = { request: "From the request", schema: "From the tool's schema", config: "From the configuration" };
const HIDDEN = /REDACTED_|\[secret\]|\[personal\]/;
const LOOK_ALIKES = /\p{sc=Latin}[\p{sc=Cyrillic}\p{sc=Greek}]|[\p{sc=Cyrillic}\p{sc=Greek}]\p{sc=Latin}/u;

// A model's value has a detail only if an outside client supplied it.
export function origin({ kind, tool, trust, detail }) {
  if (kind === "model") return badge(detail ? "From an outside model" : "Made up by the model", "bad");
  if (kind === "approver") return badge(`Corrected by ${detail}`, "warn");
  if (kind !== "result") return badge(ORIGINS[kind], "plain");
  const untrusted = trust === "unstructured_external";
  return badge(`From ${tool ?? "a result"}${untrusted ? ", untrusted" : ""}`, untrusted ? "warn" : "info");
}

export function cautions({ name, text, signals }) {
  const warnings = [
    hasInvisible(name + text) && "It holds invisible characters, which are spelled out here.",
    LOOK_ALIKES.test(text) && "It mixes Latin letters with Cyrillic or Greek ones, which can look the same.",
    HIDDEN.test(text) && "Part of it is secret or personal, and is not shown.",
    signals.length > 0 && `The text that it came from looks like planted instructions (${signals.join(", ")}).`,
  ];
  return warnings.filter(Boolean).map((warning) => note("warn", warning));
}

function caption({ source, excerpts, origin: name }, direct) {
  if (source.kind === "model" && source.detail) return `No person vouches for it: ${source.detail}.`;
  if (source.kind === "model") return "It is in neither the request nor any result.";
  if (source.kind === "approver") return null;
  if (source.kind === "request" && direct) return "The caller spelled this call out.";
  const place = source.kind === "request" ? "the request" : (name ?? `the result of ${source.tool}`);
  const detail = source.detail ? ` (${source.detail})` : "";
  if (excerpts.some((one) => one.some((piece) => piece.marked))) return `In ${place}${detail}:`;
  if (excerpts.length) return `Worked out from ${place}${detail}, where it does not stand word for word. That begins:`;
  return source.kind === "result" ? `The text that it came from cannot be shown${detail}.` : source.detail;
}

export function argument(trace, direct) {
  const words = caption(trace, direct);
  return h(
    "li.argument",
    h("header", h("code.name", trace.name), origin(trace.source)),
    h(`pre.value.${trace.is_text ? "text" : ""}`, trace.text),
    cautions(trace),
    words && h("p.caption", words),
    trace.excerpts.map((pieces) =>
      h(
        "blockquote.evidence",
        pieces.map(({ text, marked }) => (marked ? h("mark", text) : text)),
      ),
    ),
  );
}
