// The light or dark theme. The system's setting is the default.

const KEY = "epicd.theme";

export function applyTheme() {
  document.documentElement.dataset.theme = localStorage.getItem(KEY) ?? "";
}

export function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const other = (localStorage.getItem(KEY) ?? system) === "dark" ? "light" : "dark";
  if (other === system) localStorage.removeItem(KEY);
  else localStorage.setItem(KEY, other);
  applyTheme();
}
