// The system's theme, unless this browser has been told the other.

const KEY = "theme";
const systems = () => (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");

export function applyTheme() {
  try {
    document.documentElement.dataset.theme = localStorage.getItem(KEY) ?? "";
  } catch {
    // Storage is blocked. Logging in says so.
  }
}

export function switchTheme() {
  const next = (document.documentElement.dataset.theme || systems()) === "dark" ? "light" : "dark";
  if (next === systems()) localStorage.removeItem(KEY);
  else localStorage.setItem(KEY, next);
  applyTheme();
}
