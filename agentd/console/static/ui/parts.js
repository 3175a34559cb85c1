// Small pieces that several views share.

import { h } from "./dom.js";
import { sentence } from "./format.js";
import { icon } from "./icons.js";

const STATUSES = {
  running: ["busy", "Running"],
  waiting: ["busy", "Delegating"],
  queued: ["quiet", "Queued"],
  suspended: ["warn", "Suspended"],
  parked: ["warn", "Needs you"],
  completed: ["good", "Completed"],
  failed: ["bad", "Failed"],
  blocked: ["bad", "Blocked"],
  limit: ["bad", "Hit a limit"],
  stopped: ["quiet", "Stopped"],
  cancelled: ["quiet", "Cancelled"],
};

export const isOpen = (status) => ["running", "waiting", "queued", "suspended", "parked"].includes(status);

export function statusPill(status) {
  const [tone, label] = STATUSES[status] ?? ["quiet", sentence(status)];
  return h("span.pill", { "data-tone": tone }, label);
}

export const sessionHref = (id, tab) => `#/session/${encodeURIComponent(id)}${tab ? `/${tab}` : ""}`;

export const loading = () => h("div.state", { role: "status" }, icon("spinner"), h("p", "Loading…"));

export function empty(symbol, title, text, action) {
  return h("div.state", h("span.state-icon", icon(symbol)), h("h2", title), h("p", text), action);
}

export function failure(title, error, action) {
  const state = empty("alert", title, sentence(error.message), action);
  state.setAttribute("role", "alert");
  state.dataset.tone = "bad";
  return state;
}

export function page(title, tools, ...content) {
  const header = h("header.page-head", h("h1", { tabindex: -1 }, title), tools);
  return h("div.scroller", h("div.page", header, content));
}

export function stat(label, value, note, { href, tone } = {}) {
  const attributes = { href, "data-tone": tone, "data-key": label };
  return h(href ? "a.stat" : "div.stat", attributes, h("span", label), h("strong", value), h("small", note));
}

export function select(values, chosen, attributes) {
  return h(
    "select",
    attributes,
    values.map((value) => h("option", { selected: value === chosen }, value)),
  );
}

/** `memory.open` outlasts the element. The body is built when it is first seen. */
export function fold(selector, memory, summary, body) {
  const head = h("summary", { "data-key": memory.key }, summary, icon("chevron"));
  const details = h(`details${selector}`, { open: memory.open }, head);
  const build = () => details.childElementCount === 1 && details.append(h("div.fold-body", body()));
  head.addEventListener("click", () => {
    memory.open = !details.open;
    memory.chosen = true;
    build();
  });
  if (memory.open) build();
  return details;
}

/** Disables the controls while `work` runs, and says in `problem` why it failed. */
export async function attempt(controls, problem, work) {
  const focused = document.activeElement;
  controls.disabled = true;
  problem.textContent = "";
  try {
    await work();
  } catch (error) {
    problem.textContent = sentence(error.message);
  } finally {
    controls.disabled = false;
    if (focused?.isConnected && document.activeElement === document.body) focused.focus();
  }
}

/** Enter sends, except on a touch screen, whose keyboard has no other way to start a line. */
export function submitOnEnter(event) {
  const isPlain = !event.shiftKey && !matchMedia("(pointer: coarse)").matches;
  if (event.key !== "Enter" || event.isComposing || !(isPlain || event.ctrlKey || event.metaKey)) return;
  event.preventDefault();
  event.target.form.requestSubmit();
}
