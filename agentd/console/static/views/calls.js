// A tool call: one line, which unfolds into its arguments, its diff and its output.

import { diffOfCall, diffStat, diffView } from "../ui/diff.js";
import { h } from "../ui/dom.js";
import { exact } from "../ui/exact.js";
import { count, duration, money, plural, sentence } from "../ui/format.js";
import { icon } from "../ui/icons.js";
import { fold, sessionHref, statusPill } from "../ui/parts.js";

const FIRST_SHOWN = 20_000; // characters
const LIVE_LINES = 8;
const SHORT_DIFF = 24; // lines, up to which it starts unfolded
const ESCAPES = /\x1b\[[0-?]{0,40}[ -/]{0,4}[@-~]/g;
const TODO_ICONS = { completed: "check", in_progress: "chevron" };

/** Its icon, its tone, and a word if the icon does not say it all. */
function stateOf({ verdict, result, startedAt, endedAt, abandoned }) {
  const outcome = verdict?.outcome ?? "allowed";
  if (outcome === "ask" && !result) return ["pause", "warn", "waiting"];
  if (outcome !== "allowed" && outcome !== "ask") return ["barred", "bad", outcome];
  const wasSkipped = endedAt && !startedAt; // a call that a fork inherited has neither
  if (result) return result.failed ? ["cross", "bad", wasSkipped ? "not run" : "failed"] : ["check", "good"];
  return startedAt && !abandoned ? ["spinner", "busy", "running"] : ["circle", "quiet"];
}

export function callEntry(call) {
  const [symbol, tone, word] = stateOf(call);
  const diff = call.diff ?? diffOfCall(call);
  const hasWorked = tone === "good";
  const todos = call.name === "todo" && hasWorked && Array.isArray(call.args.todos) && call.args.todos;
  if (!call.chosen)
    call.open = hasWorked && Boolean(todos || (diff && diff.split("\n").length <= SHORT_DIFF));
  const summary = [
    h("span.call-state", { "data-tone": tone }, icon(symbol)),
    h("strong", call.name),
    h("code.exact", exact(call.subject)),
    diff && diffStat(diff),
    word && h("small", { "data-tone": tone }, word),
    call.startedAt && call.endedAt && h("small", duration((call.endedAt - call.startedAt) / 1000)),
  ];
  const live = call.live.replace(ESCAPES, "").trimEnd().split("\n").slice(-LIVE_LINES).join("\n");
  return h(
    "div.call",
    fold("", call, summary, () => (todos ? todoList(todos) : details(call, diff))),
    live && h("pre.output.live", live),
    call.children.map(childLink),
  );
}

function details({ args, subject, verdict, result }, diff) {
  const values = Object.values(args);
  const isInSummary =
    values.length === 0 || (values.length === 1 && values[0] === subject && subject.length < 40);
  const isCommand = values.length === 1 && typeof args.command === "string";
  const given = isCommand ? args.command : JSON.stringify(args, null, 2);
  const byPerson = verdict?.outcome === "allowed" && verdict.by.startsWith("user:");
  const isRefused = verdict && !["allowed", "ask"].includes(verdict.outcome);
  return [
    diff ? diffView(diff) : !isInSummary && h("pre.output.given.exact", exact(given)),
    result && (!diff || result.failed) && longText(result.text || "(no output)"),
    result?.images > 0 &&
      h("p.fine", `With ${plural(result.images, "image")}, which the console does not show.`),
    (byPerson || isRefused) && h("p.fine", `${sentence(verdict.outcome)} by ${verdict.by}`),
  ];
}

export function longText(text) {
  const plain = text.replace(ESCAPES, "");
  const output = h("pre.output", { tabindex: 0 }, plain.slice(0, FIRST_SHOWN));
  const onclick = ({ target }) => {
    output.textContent = plain;
    output.focus();
    target.remove();
  };
  return [
    output,
    plain.length > FIRST_SHOWN && h("button.rest", { onclick }, `Show all ${count(plain.length)} characters`),
  ];
}

function todoList(todos) {
  const item = ({ content, status }) =>
    h("li", { "data-status": String(status) }, icon(TODO_ICONS[status] ?? "circle"), String(content));
  return h("ul.todos", todos.map(item));
}

function childLink({ session, label, result }) {
  return h(
    "a.child",
    { href: sessionHref(session), "data-key": session },
    icon("branch"),
    h("span.child-label", label),
    result?.usage.cost_usd > 0 && h("small", money(result.usage.cost_usd)),
    result ? statusPill(result.status) : h("small", "unfinished"),
  );
}
