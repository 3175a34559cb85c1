// Starting a turn in a new session, or in an agent's standing one.

import { nudge } from "../link/poll.js";
import { approverFor, pulse } from "../link/pulse.js";
import { call } from "../link/rpc.js";
import { fill, h } from "../ui/dom.js";
import { attempt, loading, page, select, sessionHref, submitOnEnter } from "../ui/parts.js";

const MODES = {
  readonly: "Only reads.",
  plan: "Only reads, and then asks you to approve its plan.",
  standard: "Asks before it changes anything that the rules do not allow.",
  auto: "Asks only where a rule says so.",
  "auto-with-judge": "A model decides what would have been asked of you.",
};
const DEFAULT = "Default";
const typed = { prompt: "", cwd: "", model: "" }; // outlasts a look at another view
let lastTry = {};

/** A start whose answer was lost is repeated under the same id, so that it cannot run twice. */
export async function startTurn(fields) {
  const request = JSON.stringify(fields);
  if (lastTry.request !== request)
    lastTry = { request, turn_id: `turn_${crypto.randomUUID().replaceAll("-", "")}` };
  const approver = approverFor(pulse.value.choices);
  const started = await call("turn/start", { ...fields, approver, turn_id: lastTry.turn_id });
  lastTry = {};
  nudge();
  return started;
}

export function startView(signal) {
  const holder = h("div", loading());
  const element = page("New turn", null, holder);
  element.classList.add("narrow");
  pulse.watch(({ choices, status }) => {
    if (holder.querySelector("form")) return;
    fill(holder, startForm(choices, status, signal));
    holder.querySelector("textarea").focus();
  }, signal);
  return { element };
}

function startForm(choices, status, signal) {
  const remembered = (tag, name, attributes) => {
    const control = h(tag, { name, ...attributes, oninput: () => (typed[name] = control.value) });
    return Object.assign(control, { value: typed[name] });
  };
  const plain = { autocomplete: "off", autocapitalize: "off", spellcheck: "false" };
  const prompt = remembered("textarea", "prompt", {
    rows: 6,
    required: true,
    onkeydown: submitOnEnter,
    "data-typing": true,
  });
  const cwd = remembered("input", "cwd", {
    ...plain,
    list: "folders",
    required: true,
    placeholder: "/path/to/project",
  });
  const model = remembered("input", "model", {
    ...plain,
    list: "models",
    placeholder: status.model ?? DEFAULT,
  });
  const [agent, mode] = [
    h("select", h("option", { value: "" }, "None")),
    select(choices.modes, choices.mode),
  ];
  const [folders, modeHint, problem] = [
    h("datalist", { id: "folders" }),
    h("small"),
    h("p.problem", { role: "alert" }),
  ];
  const options = (values) => values.map((value) => h("option", { value }));
  const field = (label, control, hint) => h("div.field", h("label", h("span", label), control), hint);
  const explainMode = () => (modeHint.textContent = MODES[mode.value] ?? "");

  async function listAgents() {
    const asked = cwd.value;
    const { agents } = await call("agent/list", { cwd: asked }, signal).catch(() => ({ agents: [] }));
    if (asked !== cwd.value) return;
    const chosen = agent.value;
    fill(
      agent,
      agent.firstChild,
      agents.map(({ name }) => h("option", { value: name, selected: name === chosen }, name)),
    );
  }

  async function listFolders() {
    const recent = await call("session/list", { order: "updated", limit: 50 }, signal).catch(() => ({
      sessions: [],
    }));
    const known = [
      ...new Set([...recent.sessions.map((session) => session.cwd), ...(choices.workspace_roots ?? [])]),
    ];
    fill(folders, options(known));
    if (document.activeElement !== cwd) cwd.value ||= known[0] ?? "";
    if (cwd.value) await listAgents();
  }

  function onsubmit(event) {
    event.preventDefault();
    attempt(controls, problem, async () => {
      const optional = { agent: agent.value || null, model: model.value.trim() || null, mode: mode.value };
      const { session_id } = await startTurn({ prompt: prompt.value, cwd: cwd.value.trim(), ...optional });
      typed.prompt = "";
      location.hash = sessionHref(session_id);
    });
  }

  const controls = h(
    "fieldset",
    field("What should the agent do?", prompt),
    field("Folder", cwd, h("small", "On the daemon's machine. The agent works inside it.")),
    h("div.fields", field("Agent", agent), field("Model", model), field("Mode", mode)),
    h("div.form-foot", modeHint, h("button.button.primary", "Start")),
  );
  cwd.addEventListener("change", listAgents);
  mode.addEventListener("change", explainMode);
  explainMode();
  listFolders();
  return h(
    "form.start",
    { onsubmit },
    controls,
    problem,
    folders,
    h("datalist", { id: "models" }, options(choices.models)),
  );
}
