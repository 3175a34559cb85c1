// The state machine, with the session's state lit.

import { poll } from "../link/poll.js";
import { call } from "../link/rpc.js";
import { drawDiagram } from "../ui/diagram.js";
import { fill, h, redraw } from "../ui/dom.js";
import { failure, loading } from "../ui/parts.js";

const WORK = {
  Idle: "No turn is under way.",
  CheckingQueue: "Delivering prompts, and checking the limits.",
  Compacting: "Summarising the history.",
  StreamingLLM: "The model is writing its reply.",
  EvaluatingTools: "Deciding on each call.",
  ApprovingTools: "Settling the calls that need approval.",
  ExecutingTools: "Running the calls.",
  Completing: "Checking the answer.",
  Error: "Recording a failure.",
  Cancelled: "Ending the turn, as asked.",
};
const RESTS = {
  parked: "The turn is parked on disk until a person decides.",
  waiting: "The turn waits on disk for its subagents.",
  suspended: "Its process has stopped. The turn is on disk, and can resume.",
};

/** A killed process leaves no event, so only the session's status tells of it. */
function whereIs({ story: { phase }, detail }) {
  const isKilled = detail.value.session.status === "suspended" && phase.state !== "Idle";
  const { state, rest, from } = isKilled ? { state: "Idle", rest: "suspended", from: phase.state } : phase;
  return { state, rest, from };
}

function createMachine(context, signal, onDraw = () => {}) {
  const [figure, caption] = [h("div.figure", loading()), h("div.now")];
  const loaded = new AbortController();
  let [machine, diagram] = [null, null];

  function update() {
    const where = whereIs(context);
    redraw(caption, [where, Boolean(diagram)], () => {
      diagram?.light(where);
      if (machine) onDraw(machine, where.state);
      return [h("strong", where.state), h("span", RESTS[where.rest] ?? WORK[where.state])];
    });
  }

  async function load() {
    machine = await call("daemon/machine", {}, signal);
    diagram = drawDiagram(machine);
    fill(figure, diagram.element);
    loaded.abort();
    update();
  }
  signal.addEventListener("abort", () => loaded.abort());
  poll(load, 5000, loaded.signal, (error) => fill(figure, failure("The machine cannot be read", error)));
  return { figure, caption, update };
}

export function machineRail(context, signal) {
  const { figure, caption, update } = createMachine(context, signal);
  return { element: h("aside.rail", { "aria-label": "The state machine" }, caption, figure), update };
}

export function machineTab(context, signal) {
  const exits = h("tbody");
  const row = ({ trigger, target, guard }) =>
    h("tr", h("td", h("code", trigger)), h("td", target), h("td", guard ?? "–"));
  const { figure, caption, update } = createMachine(context, signal, ({ edges }, state) =>
    fill(exits, edges.filter((edge) => edge.sources.includes(state)).map(row)),
  );
  const head = h(
    "thead",
    h(
      "tr",
      ["Trigger", "Leads to", "Guard"].map((name) => h("th", name)),
    ),
  );
  const side = h("div.machine-side", caption, h("div.panel", h("table.grid", head, exits)));
  return { element: h("div.scroller", h("div.page.machine", side, h("div.panel", figure))), update };
}
