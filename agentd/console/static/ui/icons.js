import { svg } from "./dom.js";

const PATHS = {
  sessions: "M2.5 4h1M6 4h7.5M2.5 8h1M6 8h7.5M2.5 12h1M6 12h7.5",
  inbox: "M2 9l2-6h8l2 6v4H2zM2 9h3.5l1 1.75h3l1-1.75H14",
  cost: "M3 13.5V9M8 13.5v-11M13 13.5V6",
  plus: "M8 3v10M3 8h10",
  search: "M7 2.5a4.5 4.5 0 1 0 0 9a4.5 4.5 0 0 0 0-9M10.5 10.5l3 3",
  chevron: "M6 4l4 4l-4 4",
  check: "M3.5 8.5l3 3l6-7",
  cross: "M4.5 4.5l7 7M11.5 4.5l-7 7",
  barred: "M8 2.5a5.5 5.5 0 1 0 0 11a5.5 5.5 0 0 0 0-11M4.2 11.8l7.6-7.6",
  pause: "M6 4v8M10 4v8",
  spinner: "M8 2.5A5.5 5.5 0 1 1 2.5 8",
  circle: "M8 5a3 3 0 1 0 0 6a3 3 0 0 0 0-6",
  branch: "M4 2.5V8a2 2 0 0 0 2 2h6.5M10 7.5l2.5 2.5l-2.5 2.5",
  down: "M8 3v10M4 9l4 4l4-4",
  alert: "M8 2.5l6 10.5H2zM8 6.8v2.4M8 11.2v.1",
  theme: "M8 2.5a5.5 5.5 0 1 0 0 11a5.5 5.5 0 0 0 0-11v11M8 6h5M8 10h5",
  keys: "M2 4h12v8H2zM5 6.8h.1M8 6.8h.1M11 6.8h.1M5.5 9.5h5",
  leave: "M6.5 2.5H3v11h3.5M7 8h6.5M11 5.5L13.5 8L11 10.5",
};

export function icon(name) {
  return svg(
    `svg.icon.icon-${name}`,
    { viewBox: "0 0 16 16", "aria-hidden": "true" },
    svg("path", { d: PATHS[name] }),
  );
}
