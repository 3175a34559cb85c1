// Who started whom: a session's latest turns, each with its subagents and the agents that it called.

import { poll } from "../link/poll.js";
import { call } from "../link/rpc.js";
import { h, redraw } from "../ui/dom.js";
import { duration, money, plural, tokens } from "../ui/format.js";
import { icon } from "../ui/icons.js";
import { empty, failure, isOpen, loading, sessionHref, statusPill } from "../ui/parts.js";

const LANES = { model: "Model", tools: "Tools", waiting: "Waiting", other: "Other" };
const LATEST = 20;

export function traceTab({ id, story }, signal) {
  const list = h("div.page.cards", loading());
  let [readAt, isLive] = [-1, false];

  async function look() {
    if (readAt === story.seq && !isLive) return;
    const seq = story.seq;
    const tree = await call("turn/trace", { session_id: id, limit: LATEST }, signal);
    [readAt, isLive] = [seq, tree.nodes.some((node) => isOpen(node.status))];
    redraw(list, tree, () => drawTree(tree, id));
  }

  poll(look, 3000, signal, (error) =>
    redraw(list, error.message, () => failure("The trace cannot be read", error)),
  );
  return { element: h("div.scroller", list), update() {} };
}

function drawTree({ nodes, roots, total, truncated }, sessionId) {
  if (!nodes.length)
    return empty("branch", "No turns yet", "Turns and the subagents that they start are shown here.");
  const families = [];
  for (const node of nodes) {
    if (roots.includes(node.turn_id) || !families.length) families.unshift([]);
    families[0].push(node);
  }
  const cost = total.cost_usd === null ? "" : ` · ${money(total.cost_usd)}`;
  const legend = Object.entries(LANES).map(([lane, name]) => h("span.key", { "data-lane": lane }, name));
  return [
    h(
      "div.legend",
      h("span.tally", `${plural(nodes.length, "turn")} · ${tokens(total)} tokens${cost}`),
      legend,
    ),
    families.map((family) =>
      h(
        "div.rows",
        family.map((node) => nodeRow(node, family[0], sessionId)),
      ),
    ),
    (truncated || roots.length === LATEST) &&
      h("p.fine", "Earlier turns, or parts of a large tree, may be left out."),
  ];
}

function nodeRow(node, root, sessionId) {
  const about = [node.kind !== "turn" && node.kind, node.agent, node.model, plural(node.steps, "step")];
  const omitted = node.omitted_turns > 0 && `${plural(node.omitted_turns, "more turn")} below it`;
  const attributes = {
    href: node.deleted ? null : sessionHref(node.session_id),
    "data-key": node.turn_id,
    "data-row": true,
    "aria-current": node.session_id === sessionId && node !== root && "true",
    "--depth": node.depth - root.depth,
  };
  return h(
    "a.row.trace-row",
    attributes,
    h(
      "span.row-main",
      h(
        "span.row-title",
        node !== root && icon("branch"),
        (node.kind !== "turn" && node.label) || node.prompt || node.turn_id,
      ),
      h("span.row-activity", node.error ?? [...about, omitted].filter(Boolean).join(" · ")),
    ),
    h("span.row-status", statusPill(node.status)),
    timeBar(node, root),
    h("span.row-when", node.seconds === null ? "–" : duration(node.seconds)),
    h(
      "span.row-cost",
      { title: `Without its children: ${money(node.usage.cost_usd)}` },
      money(node.total.cost_usd),
    ),
  );
}

/** Placed within the root's time, and divided by what the time went on. */
function timeBar(node, root) {
  if (!(node.time && node.started_at && root.started_at && root.seconds)) return h("span.time");
  const share = (seconds) => `${Math.max(0, Math.min(100, (seconds / root.seconds) * 100))}%`;
  const from = (Date.parse(node.started_at) - Date.parse(root.started_at)) / 1000;
  const part = ([lane, name]) =>
    h("span", {
      "data-lane": lane,
      "--size": share(node.time[lane]),
      title: `${name}: ${duration(node.time[lane])}`,
    });
  return h("span.time", h("span", { "--size": share(from) }), Object.entries(LANES).map(part));
}
