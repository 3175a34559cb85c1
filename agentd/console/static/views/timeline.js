// Each turn's time, in lanes: the model, tools, and waiting.

import { arrange, h, redraw, svg } from "../ui/dom.js";
import { clock, duration, plural } from "../ui/format.js";
import { empty, fold, statusPill } from "../ui/parts.js";

const LANES = { model: "Model", tools: "Tools", waiting: "Waiting" };
const PAGE = 10; // turns
const MOST_LISTED = 200; // spans of one turn
const SCALE = 1000;
const TICK = 500; // ms between drawings of an unfinished turn

export function timelineTab({ story, detail }, signal) {
  const list = h("div.page.cards");
  const nothing = empty("cost", "No turns yet", "A turn's time is shown here once it has been accepted.");
  const more = h("button.button.more", { onclick: () => ((limit += PAGE), update()) }, "Show earlier turns");
  const cards = new Map();
  let limit = PAGE;

  function update() {
    if (list.matches(":active")) return; // a click is lost if its target is replaced
    const turns = [...story.spans.turns.values()].reverse();
    const now = Math.ceil(Date.now() / TICK) * TICK;
    const shown = turns.slice(0, limit).map((turn) => {
      if (!cards.has(turn.id)) cards.set(turn.id, { element: h("section.panel.turn"), key: turn.id });
      const card = cards.get(turn.id);
      const status = turn.status ?? (turn.id === story.phase.turnId ? detail.value.session.status : "queued");
      return redraw(card.element, [turn.end ?? now, status], () =>
        turnCard(turn, status, turn.end ?? now, card),
      );
    });
    arrange(list, turns.length ? [...shown, turns.length > limit && more] : [nothing]);
  }

  const timer = setInterval(() => document.hidden || update(), TICK);
  signal.addEventListener("abort", () => clearInterval(timer));
  return { element: h("div.scroller", list), update };
}

function turnCard(turn, status, end, memory) {
  const whole = Math.max(1, end - turn.start);
  const spans = turn.spans
    .map((span) => ({ ...span, from: span.start - turn.start, length: (span.end ?? end) - span.start }))
    .filter((span) => span.lane in LANES && span.length > 0);
  const track = (own) =>
    svg("svg.track", { viewBox: `0 0 ${SCALE} 1`, preserveAspectRatio: "none" }, bars(own, whole));
  const lanes = Object.entries(LANES).map(([lane, name]) => {
    const own = spans.filter((span) => span.lane === lane);
    const total = own.reduce((sum, span) => sum + span.length, 0);
    return h("div.lane", h("span", name), track(own), h("span", total ? duration(total / 1000) : "–"));
  });
  const row = (span) =>
    h(
      "div.lane",
      h("span", { title: span.label }, span.label),
      track([span]),
      h("span", duration(span.length / 1000)),
    );
  const longest = new Set(spans.toSorted((one, other) => other.length - one.length).slice(0, MOST_LISTED));
  const summary =
    spans.length > MOST_LISTED
      ? `The longest ${MOST_LISTED} of ${spans.length} spans`
      : plural(spans.length, "span");
  return [
    h("header", statusPill(status), h("h2", turn.title.slice(0, 200)), h("small", clock(turn.start))),
    lanes,
    h(
      "div.lane.axis",
      h("span"),
      h(
        "div",
        [0, 0.5, 1].map((part) => h("span", part ? duration((whole * part) / 1000) : "0")),
      ),
    ),
    fold(".aside.spans", memory, h("span", summary), () =>
      spans.filter((span) => longest.has(span)).map(row),
    ),
  ];
}

/** Spans that would touch on screen share a bar, which is the paler the less of it they really fill. */
function bars(spans, whole) {
  const merged = [];
  for (const { lane, label, from, length } of spans) {
    const filled = (length / whole) * SCALE;
    const [x, width] = [Math.min(SCALE - 2, (from / whole) * SCALE), Math.max(2, filled)];
    const last = merged.at(-1);
    if (last && x < last.x + last.width) {
      Object.assign(last, { width: x + width - last.x, filled: last.filled + filled, title: "Several" });
    } else {
      merged.push({ lane, x, width, filled, title: `${label}: ${duration(length / 1000)}` });
    }
  }
  return merged.map(({ lane, x, width, filled, title }) => {
    const opacity = Math.max(0.35, filled / width);
    return svg("rect", { "data-lane": lane, x, width, height: 1, opacity }, svg("title", title));
  });
}
