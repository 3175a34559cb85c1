// The frame around every view: navigation, the state of the connection, and the window's title.

import { pulse, pulseProblem } from "../link/pulse.js";
import { connection, logOut } from "../link/rpc.js";
import { h, redraw } from "../ui/dom.js";
import { sentence } from "../ui/format.js";
import { icon } from "../ui/icons.js";
import { switchTheme } from "../ui/theme.js";
import { createShortcuts } from "./shortcuts.js";

const OFFLINE = "The daemon cannot be reached. Reconnecting…";

export function createShell(signal) {
  const badge = h("span.badge");
  const entry = (name, symbol, label, extra) => [
    name,
    h("a", { href: `#/${name}` }, icon(symbol), label, extra),
  ];
  const links = new Map([
    entry("sessions", "sessions", "Sessions"),
    entry("inbox", "inbox", "Inbox", badge),
    entry("cost", "cost", "Cost"),
    entry("new", "plus", "New turn"),
  ]);
  const shortcuts = createShortcuts(signal);
  const tool = (symbol, label, onclick) =>
    h(`button.tool.tool-${symbol}`, { title: label, "aria-label": label, onclick }, icon(symbol));
  const tools = h(
    "div.tools",
    tool("theme", "Switch between light and dark", switchTheme),
    tool("keys", "Keyboard shortcuts", () => shortcuts.showModal()),
    tool("leave", "Log out", logOut),
  );
  const who = h("div.who");
  const banner = h("div.banner", { role: "status" });
  const main = h("main");
  const focusView = () => (main.querySelector("form.start textarea") ?? main.querySelector("h1"))?.focus();
  const element = h(
    "div.shell",
    h("button.skip", { onclick: () => main.querySelector("h1")?.focus() }, "Skip to the content"),
    h("a.brand", { href: "#/" }, h("img", { src: "icon.svg", alt: "" }), "agentd"),
    h("nav.sections", { "aria-label": "Sections" }, [...links.values()]),
    h("div.account", who, tools),
    h("div.stage", banner, main),
    shortcuts,
  );

  function update() {
    const { state } = connection.value;
    const waiting = pulse.value?.approvals.length;
    const problem = state === "offline" ? OFFLINE : pulseProblem.value;
    const facts = [state, pulse.value?.choices.user.replace(/^user:/, ""), pulse.value?.status.version];
    badge.textContent = waiting || "";
    document.title = `${waiting ? `(${waiting}) ` : ""}${main.querySelector("h1")?.textContent ?? ""} · agentd`;
    redraw(banner, problem, () => problem && [icon("alert"), sentence(problem)]);
    redraw(who, facts, () => [
      h("strong", { "data-tone": state === "online" ? "good" : "warn" }, sentence(state)),
      facts[1] && h("small", `${facts[1]} · v${facts[2]}`),
    ]);
  }
  for (const source of [connection, pulse, pulseProblem]) source.watch(update, signal);

  function show(name, view) {
    for (const [own, link] of links) {
      link.ariaCurrent = own === name || (own === "sessions" && name === "session") ? "page" : null;
    }
    const isFirst = !main.firstChild;
    main.replaceChildren(view.element);
    if (!isFirst) focusView();
    update();
  }

  return { element, show };
}
