// One call, question or plan that waits for a person. All of it is shown, and the buttons come after it.

import { nudge } from "../link/poll.js";
import { call } from "../link/rpc.js";
import { diffView } from "../ui/diff.js";
import { fill, h } from "../ui/dom.js";
import { exact, hasUnseen } from "../ui/exact.js";
import { clock, plural, sentence } from "../ui/format.js";
import { icon } from "../ui/icons.js";
import { markdown } from "../ui/markdown.js";
import { attempt, select, sessionHref, submitOnEnter } from "../ui/parts.js";

const ARMING = 400; // ms in which a new card ignores clicks, which were meant for what it displaced
const READING_MODES = ["readonly", "plan"];

/** `title` names the session, where that is not the one on screen. */
export function approvalCard(approval, choices, title) {
  const heading = { question: "The agent asks", plan: "The agent proposes a plan" }[approval.kind];
  const problem = h("p.problem", { role: "alert" });
  const outcome = h("p.outcome", { role: "status" });
  const controls = h("fieldset", { disabled: true });
  const origin = title && h("a", { href: sessionHref(approval.session_id) }, title);
  const element = h(
    "article.approval",
    { tabindex: -1, "data-row": true, "aria-label": heading ?? `Approve ${approval.tool}` },
    h("header", h("h2", heading ?? ["Allow ", h("code.exact", exact(approval.tool)), "?"]), origin),
    subject(approval, !title),
    approval.expires_at && h("p.fine", `Expires ${clock(approval.expires_at)}`),
    h(
      "div.decision",
      choices.may_approve ? controls : h("p.fine", `${choices.user} may not decide.`),
      outcome,
    ),
    problem,
  );

  /** The card keeps its size, so that the next one does not slide under a finger. */
  function close(text, tone = "quiet") {
    if (element.contains(document.activeElement) || document.activeElement === document.body) {
      element.focus({ preventScroll: true });
    }
    element.classList.add("decided");
    outcome.dataset.tone = tone;
    fill(outcome, icon(tone === "good" ? "check" : "barred"), text);
  }

  function decide(decision, details) {
    return attempt(controls, problem, async () => {
      const standing = await call("approval/decide", {
        approval_id: approval.approval_id,
        decision,
        ...details,
      });
      close(verdictOf(approval, standing, choices.user), standing.decision === "allow" ? "good" : "quiet");
      nudge();
    });
  }

  fill(
    controls,
    approval.kind === "question" ? answering(approval, decide) : deciding(approval, choices, decide),
  );
  setTimeout(() => (controls.disabled = false), ARMING);
  const expire = () => element.matches(".decided, :has(fieldset:disabled)") || close("No longer waiting");
  return { element, expire };
}

function verdictOf({ kind }, { decision, by, lapsed, message, scope }, user) {
  if (lapsed) return `Too late: ${message}`;
  const allowed =
    kind === "question" ? `Answered “${message}”` : `Allowed${scope === "session" ? " for the session" : ""}`;
  const verb = decision === "allow" ? allowed : kind === "question" ? "Dismissed" : "Denied";
  return by === user ? verb : `${verb} by ${by}, who came first`;
}

/** In its own transcript, a plan is the reply just above. */
function subject({ kind, arguments: args, diff, reason, cwd }, isInTranscript) {
  if (kind === "question") return h("p.question.marked", exact(String(args.question)));
  if (kind === "plan" && hasUnseen(args.plan)) return h("pre.block.exact", exact(args.plan));
  if (kind === "plan") return !isInTranscript && markdown(args.plan);
  const { command, ...others } = args;
  const hasCommand = typeof command === "string";
  const lines = hasCommand ? command.split("\n").length : 0;
  const shown = (value) => (typeof value === "string" ? value : JSON.stringify(value, null, 2));
  const rest = Object.entries(diff !== null ? {} : hasCommand ? others : args);
  const facts = rest.map(([name, value]) => [name, shown(value)]);
  const body = h(
    "div.subject",
    hasCommand && h("pre.block.command.exact", exact(command)),
    diff !== null && diffView(diff),
    facts.length > 0 &&
      h(
        "dl.arguments",
        facts.map(([name, value]) => [h("dt.exact", exact(name)), h("dd.exact", exact(value))]),
      ),
    h(
      "p.fine.marked",
      exact(sentence(reason)),
      " · in ",
      exact(cwd),
      lines > 1 && ` · ${plural(lines, "line")}`,
    ),
  );
  if (body.querySelector(".unseen")) {
    body.prepend(
      h(
        "p.caution",
        icon("alert"),
        "This has characters that would be invisible. Each is shown by its code.",
      ),
    );
  }
  return body;
}

function deciding({ kind }, choices, decide) {
  const note = h("input", { placeholder: "Add a note for the agent", "aria-label": "A note for the agent" });
  const modes = choices.modes.filter((mode) => !READING_MODES.includes(mode));
  const mode =
    kind === "plan" && select(modes, choices.mode, { "aria-label": "The mode to carry it out in" });
  const button = (selector, label, decision, details) =>
    h(
      `button.button${selector}`,
      { onclick: () => decide(decision, { message: note.value, ...details?.() }) },
      label,
    );
  return h(
    "div.actions",
    note,
    button("", "Deny", "deny"),
    mode || button("", "Allow for session", "allow", () => ({ scope: "session" })),
    button(".primary", mode ? "Carry it out" : "Allow", "allow", () => mode && { mode: mode.value || null }),
  );
}

function answering({ arguments: args }, decide) {
  const options = Array.isArray(args.options) ? args.options.map(String) : [];
  const placeholder = options.length ? "Or write another answer" : "Write an answer";
  const answer = h("textarea", {
    rows: 1,
    required: true,
    placeholder,
    "aria-label": "Your answer",
    onkeydown: submitOnEnter,
  });
  const onsubmit = (event) => {
    event.preventDefault();
    decide("allow", { message: answer.value });
  };
  const option = (message) =>
    h("button.button.marked", { onclick: () => decide("allow", { message }) }, exact(message));
  return [
    options.length > 0 && h("div.options", options.map(option)),
    h(
      "form.actions",
      { onsubmit },
      answer,
      h("button.button", { type: "button", onclick: () => decide("deny") }, "Dismiss"),
      h("button.button.primary", "Answer"),
    ),
  ];
}
