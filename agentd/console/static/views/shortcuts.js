// Single keys, which work wherever nothing is being typed, and the dialog that lists them.

import { h } from "../ui/dom.js";

const go = (name) => () => (location.hash = `#/${name}`);

function step(by) {
  const rows = [...document.querySelectorAll("main [data-row]")];
  const place = rows.findLastIndex((row) => row.contains(document.activeElement));
  rows[Math.max(0, Math.min(rows.length - 1, place + by))]?.focus();
}

export function createShortcuts(signal) {
  const keys = new Map([
    ["s", ["Sessions", go("sessions")]],
    ["i", ["Inbox", go("inbox")]],
    ["c", ["Cost", go("cost")]],
    ["n", ["New turn", go("new")]],
    ["/", ["Search, or write to the agent", () => document.querySelector("main [data-typing]")?.focus()]],
    ["j", ["Next session or approval", () => step(1)]],
    ["k", ["Previous session or approval", () => step(-1)]],
    ["?", ["This list", () => dialog.showModal()]],
  ]);
  const listed = [...keys, ["Esc", ["Leave a text box"]]];
  const dialog = h(
    "dialog",
    { "aria-label": "Keyboard shortcuts" },
    h("h2", "Keyboard shortcuts"),
    h(
      "dl",
      listed.map(([key, [label]]) => [h("dt", h("kbd", key)), h("dd", label)]),
    ),
    h("button.button", { onclick: () => dialog.close() }, "Close"),
  );

  function onKey(event) {
    if (dialog.open || event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.target.matches("input, textarea, select")) {
      if (event.key === "Escape") event.target.blur();
    } else if (keys.has(event.key)) {
      event.preventDefault();
      keys.get(event.key)[1]();
    }
  }
  document.addEventListener("keydown", onKey, { signal });
  return dialog;
}
