// Requests to the daemon. The token goes in a header and there is no cookie, so no other site can use the session.

import { session } from "./session.js";
import { clock } from "./ui/format.js";

export class ApiError extends Error {
  // The status is 0 when there was no reply.
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export const route = (...parts) => `/v1/${parts.map(encodeURIComponent).join("/")}`;

export async function open(method, path, { query = {}, body, signal, headers, token = session.token } = {}) {
  const search = new URLSearchParams(Object.entries(query).filter(([, value]) => value != null && value !== ""));
  // From the page's own address, since the app may be mounted under a prefix.
  const reply = await fetch(search.size ? `.${path}?${search}` : `.${path}`, {
    method,
    signal,
    cache: "no-store",
    body: body && JSON.stringify(body),
    headers: {
      ...(token && { Authorization: `Bearer ${token}` }),
      ...(body && { "Content-Type": "application/json" }),
      ...headers,
    },
  }).catch((error) => {
    const unanswered = `the daemon gave no answer at ${clock(Date.now())}, so this may not have been done`;
    throw signal?.aborted ? error : new ApiError(0, method === "GET" ? "the daemon cannot be reached" : unanswered);
  });
  if (reply.ok) return reply;
  const said = await reply.json().catch(() => null);
  if (reply.status === 401 && token && token === session.token) session.onExpiry();
  throw new ApiError(reply.status, said?.error?.message ?? `the daemon answered with status ${reply.status}`);
}

// A whole number that JavaScript would round, such as a 64-bit id, is kept as its digits.
const exact = (_, value, context) =>
  Number.isInteger(value) && !Number.isSafeInteger(value) ? (context?.source ?? value) : value;

export const parse = (text) => JSON.parse(text, exact);

export async function request(method, path, options) {
  return parse(await (await open(method, path, options)).text());
}

export const get = (path, options) => request("GET", path, options);
export const post = (path, body = {}, options = {}) => request("POST", path, { ...options, body });

// Server-sent events, through fetch because EventSource cannot send a token.
export async function* events(path, after, signal) {
  const reply = await open("GET", path, { signal, headers: { "Last-Event-ID": after } });
  const reader = reply.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let chunk; !(chunk = await reader.read()).done;) {
    const lines = (rest + chunk.value).split("\n");
    rest = lines.pop();
    yield lines.filter((line) => line.startsWith("data: ")).map((line) => parse(line.slice(6)));
  }
}
