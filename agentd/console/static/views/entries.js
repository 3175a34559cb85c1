// How each of a story's entries looks.

import { h } from "../ui/dom.js";
import { clock, duration, money, plural, sentence, tokens } from "../ui/format.js";
import { icon } from "../ui/icons.js";
import { markdown } from "../ui/markdown.js";
import { fold, statusPill } from "../ui/parts.js";
import { callEntry, longText } from "./calls.js";

/** The entry itself remembers whether its fold is open. */
export function drawEntry(entry, place) {
  entry.key = `entry-${place}`;
  switch (entry.kind) {
    case "prompt":
      return promptBubble(entry, false);
    case "call":
      return callEntry(entry);
    case "reasoning":
      return fold(".aside", entry, h("span", "Reasoning"), () => markdown(entry.text));
    case "remark":
      return remark(entry);
    case "ending":
      return ending(entry);
    default:
      return markdown(entry.text);
  }
}

export function promptBubble({ text, files, steers, at }, isQueued) {
  const state = isQueued ? (steers ? "Joins before the next step" : "Queued") : steers && "Steered";
  const notes = [state, files > 0 && plural(files, "attachment"), !isQueued && at && clock(at)];
  return h(
    `div.prompt${isQueued ? ".queued" : ""}`,
    text && h("p", text),
    h("small", notes.filter(Boolean).join(" · ")),
  );
}

function remark(entry) {
  const line = [entry.tone && icon("alert"), h("span", entry.text)];
  const element = entry.detail
    ? fold(".aside", entry, line, () => longText(entry.detail))
    : h("div.aside.plain", line);
  if (entry.tone) element.dataset.tone = entry.tone;
  return element;
}

function ending({ result, seconds }) {
  const { status, steps, usage, error, denials } = result;
  const facts = [
    seconds !== null && duration(seconds),
    plural(steps, "step"),
    `${tokens(usage)} tokens`,
    usage.cost_usd !== null && money(usage.cost_usd),
    denials.length > 0 && `${plural(denials.length, "call")} refused`,
  ];
  return h(
    "div.ending",
    h("div", statusPill(status), h("span", facts.filter(Boolean).join(" · "))),
    error && h("p", { "data-tone": status === "stopped" ? "quiet" : "bad" }, sentence(error.message)),
  );
}
