// Formats numbers and times. Times are in the browser's zone.

const two = (number) => String(number).padStart(2, "0");
const style = (options) => {
  const format = new Intl.NumberFormat("en", options);
  return (value) => format.format(value);
};

export const number = style({ maximumFractionDigits: 3 });
export const compact = style({ notation: "compact", maximumSignificantDigits: 3 });
export const percent = style({ style: "percent", maximumFractionDigits: 1 });
const cents = style({ style: "currency", currency: "USD" });
const fractions = style({ style: "currency", currency: "USD", maximumSignificantDigits: 2 });

export const dollars = (value) => (value > 0 && value < 0.1 ? fractions : cents)(value);
export const sum = (values) => values.reduce((total, value) => total + value, 0);
export const plural = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const sentence = (text) => capital(text) + (/[.?!…]$/.test(text) ? "" : ".");

export function clock(stamp) {
  const at = new Date(stamp);
  return [at.getHours(), at.getMinutes(), at.getSeconds()].map(two).join(":");
}

const zones = new Intl.DateTimeFormat("en", { timeZoneName: "short" });
export const zone = (at = new Date()) => zones.formatToParts(at).find((part) => part.type === "timeZoneName").value;

export function moment(stamp) {
  const at = new Date(stamp);
  return `${at.getFullYear()}-${two(at.getMonth() + 1)}-${two(at.getDate())} ${clock(stamp)} ${zone(at)}`;
}

export function duration(seconds) {
  if (seconds < 1) return `${Number((seconds * 1000).toPrecision(seconds < 0.1 ? 2 : 3))} ms`;
  if (seconds < 60) return `${Number(seconds.toFixed(1))} s`;
  if (seconds < 3600) return `${Math.round(seconds / 60)} min`;
  return seconds < 172800 ? `${Math.round(seconds / 3600)} h` : `${Math.round(seconds / 86400)} days`;
}

// Exact, for a time that a person agrees to: 5400 is "1 h 30 min".
export function exactDuration(seconds) {
  const parts = [
    Math.floor(seconds / 86400),
    Math.floor(seconds / 3600) % 24,
    Math.floor(seconds / 60) % 60,
    seconds % 60,
  ];
  return parts.flatMap((count, at) => (count ? `${number(count)} ${["d", "h", "min", "s"][at]}` : [])).join(" ");
}

export function relative(stamp) {
  const seconds = (Date.now() - new Date(stamp)) / 1000;
  if (Math.abs(seconds) < 60) return seconds > -5 ? "just now" : "in under a minute";
  return seconds > 0 ? `${duration(seconds)} ago` : `in ${duration(-seconds)}`;
}

export function bytes(count) {
  const power = Math.min(2, Math.floor(Math.log10(count || 1) / 3));
  return `${Number((count / 1000 ** power).toFixed(1))} ${["bytes", "kB", "MB"][power]}`;
}
