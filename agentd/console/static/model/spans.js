// Where each turn's time went. A turn's spans follow one another, and so add up to its wall time.

const RESTS = { parked: "For a person", waiting: "For subagents", suspended: "For a restart" };

export class Spans {
  /** By id: `{id, title, start, end, status, spans: [{lane, label, start, end}]}`. Times are in ms. */
  turns = new Map();

  /** `story` has already taken the event. */
  apply({ type, data, at }, story) {
    const time = Date.parse(at);
    if (type === "turn.accepted") {
      const title = story.queued.get(data.turn_id).text || data.settings.chore || "";
      const spans = [{ lane: "waiting", label: "In the queue", start: time, end: null }];
      this.turns.set(data.turn_id, { id: data.turn_id, title, start: time, end: null, status: null, spans });
      return;
    }
    if (type === "prompt.delivered" && data.accepted_as !== data.turn_id) this.turns.delete(data.accepted_as);
    const turn = this.turns.get(data.turn_id);
    if (!turn || turn.end !== null) return;
    if (type === "turn.ended") {
      close(turn, time);
      Object.assign(turn, { end: time, status: data.result.status });
    } else if (data.turn_id === story.phase.turnId) {
      const last = turn.spans.at(-1);
      if (type === "turn.resumed" && last.lane !== "waiting") {
        Object.assign(last, { lane: "waiting", label: "Cut off by a crash" });
      }
      const wait = type === "model.failed" ? data.wait * 1000 : 0;
      if (wait) open(turn, ["waiting", "For a retry"], time);
      open(turn, activityOf(story), time + wait);
    }
  }
}

function activityOf({ phase, running }) {
  if (phase.rest) return ["waiting", RESTS[phase.rest]];
  if (phase.state === "StreamingLLM") return ["model", "Reply"];
  if (phase.state === "Compacting") return ["model", "Summary"];
  if (running.size)
    return ["tools", [...running].map((call) => `${call.name} ${call.subject}`.trim()).join(", ")];
  return ["other", ""];
}

function open(turn, [lane, label], start) {
  const last = turn.spans.at(-1);
  if (last.lane === lane && last.label === label) return;
  close(turn, start);
  turn.spans.push({ lane, label, start, end: null });
}

function close(turn, time) {
  while (turn.spans.length > 1 && turn.spans.at(-1).start > time) turn.spans.pop(); // a retry that never came
  turn.spans.at(-1).end = time;
}
