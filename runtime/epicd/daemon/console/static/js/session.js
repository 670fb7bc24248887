// What the browser keeps: the token and the destination of a login, which all tabs share, and each tab's drafts.

const HOUR_MS = 3_600_000;
const DRAFT = "epicd.draft.";

// Two daemons may be mounted under one origin.
function shared(name, hours) {
  const key = `epicd.${name}.${location.pathname}`;
  const read = () => JSON.parse(localStorage.getItem(key));
  if (read()?.until < Date.now()) localStorage.removeItem(key);
  return {
    key,
    get: () => read()?.value ?? null,
    set: (value) => localStorage.setItem(key, JSON.stringify({ value, until: Date.now() + hours * HOUR_MS })),
    remove: () => localStorage.removeItem(key),
  };
}

const token = shared("token", 12);
export const destination = shared("destination", 1);

export const session = {
  get token() {
    return token.get();
  },
  keep: token.set,
  forget: token.remove,
  onExpiry: () => {},
  // Another tab has logged in or out.
  watch: (changed) => addEventListener("storage", ({ key }) => (key === token.key || key === null) && changed()),
};

// What a person has typed or ticked, and not yet sent.
export const drafts = {
  get: (name) => sessionStorage.getItem(DRAFT + name) ?? "",
  set: (name, text) => (text ? sessionStorage.setItem(DRAFT + name, text) : sessionStorage.removeItem(DRAFT + name)),
  clear() {
    for (const key of Object.keys(sessionStorage)) if (key.startsWith(DRAFT)) sessionStorage.removeItem(key);
  },
};
