import { h } from "../ui/dom.js";
import { sentence } from "../ui/format.js";

export function loggedOutView(reason) {
  document.title = "Log in · agentd";
  return h(
    "main.gate",
    h("img", { src: "icon.svg", alt: "" }),
    h("h1", "Log in to agentd"),
    reason && h("p.reason", { role: "alert" }, `${sentence(reason)}.`),
    h("p", "Run this where the daemon is, and open the link that it prints."),
    h("pre", "agentd console"),
  );
}
