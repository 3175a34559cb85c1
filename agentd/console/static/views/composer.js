// The box under a transcript. It steers the turn under way, or else starts the next.

import { nudge } from "../link/poll.js";
import { pulse } from "../link/pulse.js";
import { call } from "../link/rpc.js";
import { h, redraw } from "../ui/dom.js";
import { attempt, submitOnEnter } from "../ui/parts.js";
import { startTurn } from "./start.js";

const unsent = new Map(); // by session, so that a look at another view loses nothing

export function createComposer({ id, story, detail }, onSent, signal) {
  const text = h("textarea", {
    rows: 1,
    required: true,
    "aria-label": "Message",
    "data-typing": true,
    onkeydown: submitOnEnter,
  });
  const mode = h("select", { "aria-label": "Mode", onchange: changeMode });
  const stop = h("button.button", { type: "button", onclick: cancel }, "Cancel turn");
  const send = h("button.button.primary");
  const problem = h("p.problem", { role: "alert" });
  const controls = h("fieldset", text, h("div.composer-bar", mode, stop, send));
  const openTurn = () => story.phase.turnId ?? story.queued.keys().next().value;
  text.value = unsent.get(id) ?? "";
  signal.addEventListener("abort", () => (text.value ? unsent.set(id, text.value) : unsent.delete(id)));

  /** The next turn goes on with the last one's folder, agent and model. */
  function nextTurn(prompt) {
    const { session } = detail.value;
    const choice = story.settings?.models[0];
    const model = choice && [choice.name, choice.effort].filter(Boolean).join("/");
    const ownModel = session.agent || model === pulse.value.status.model ? null : model;
    return {
      prompt,
      session_id: id,
      cwd: session.cwd,
      agent: session.agent,
      model: ownModel,
      mode: mode.value || null,
    };
  }

  function onsubmit(event) {
    event.preventDefault();
    attempt(controls, problem, async () => {
      const prompt = text.value;
      await (openTurn() ? call("session/steer", { session_id: id, prompt }) : startTurn(nextTurn(prompt)));
      text.value = "";
      onSent();
    });
  }

  function cancel() {
    attempt(controls, problem, () => call("turn/cancel", { turn_id: openTurn() }).then(nudge));
  }

  /** Between turns, the choice is only for the next. */
  function changeMode() {
    if (!openTurn()) return;
    const wanted = mode.value;
    mode.value = story.settings.mode; // until its event comes
    attempt(controls, problem, () => call("session/mode", { session_id: id, mode: wanted }));
  }

  function update() {
    const isBusy = Boolean(openTurn());
    const current = story.settings?.mode ?? pulse.value?.choices.mode;
    const modes = pulse.value?.choices.modes ?? [];
    redraw(mode, [modes, current], () =>
      modes.map((name) => h("option", { selected: name === current }, name)),
    );
    redraw(send, isBusy, () => (isBusy ? "Steer" : "Send"));
    text.placeholder = isBusy ? "Steer the agent while it works" : "Write to the agent";
    stop.hidden = !isBusy;
    element.hidden = !pulse.value || (Boolean(detail.value.session.parent) && !isBusy); // its parent reads no more
  }

  const element = h("form.composer", { onsubmit }, problem, controls);
  pulse.watch(update, signal);
  return { element, update };
}
