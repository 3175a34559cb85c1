// The machine's state is not stored, so this tells it from the events. States that pass in an instant leave
// none, and are skipped: after each event it names the state in which the turn next spends time.

const ENDINGS = { failed: "Error", cancelled: "Cancelled", stopped: "Stopped", limit: "Stopped" };

export class Phase {
  state = "Idle";
  /** While it is Idle: "parked", "waiting" or "suspended" if a turn is unfinished. */
  rest = null;
  /** While it is Idle: the state that it came from. */
  from = null;
  turnId = null;
  #calls = new Map(); // the unanswered ones, with their verdicts' outcomes
  #chores = new Map();
  #answered = false;

  apply({ type, data }) {
    switch (type) {
      case "turn.accepted":
        return data.settings.chore && this.#chores.set(data.turn_id, data.settings.chore);
      case "turn.started":
        this.turnId = data.turn_id;
        this.#calls.clear();
        this.#answered = false;
        return this.#enter(this.#chores.get(data.turn_id) === "compact" ? "Compacting" : "CheckingQueue");
      case "turn.resumed":
        return this.#enter(this.#calls.size ? this.#batchState() : this.#afterBatch());
      case "prompt.delivered":
      case "notices.delivered":
      case "child.reported":
      case "answer.refused":
        this.#answered = false;
        return this.#enter(this.#afterBatch());
      case "note.added": // after an answer, a reminder sends the agent back to work
        if (!this.#answered || data.source === "ending") return;
        this.#answered = false;
        return this.#enter("StreamingLLM");
      case "history.compacted":
      case "compaction.failed":
        return this.#enter(data.final === false ? "Compacting" : this.#afterBatch());
      case "model.replied":
        for (const part of data.message.parts) if (part.type === "tool_call") this.#calls.set(part.id, null);
        this.#answered = !this.#calls.size;
        return this.#enter(this.#answered ? "Completing" : "EvaluatingTools");
      case "model.failed":
        return this.#enter({ compact: "Compacting", give_up: "Error" }[data.next] ?? this.state);
      case "plan.proposed":
        this.#calls.set(data.call_id, "ask");
        this.#answered = false;
        return this.#enter("ApprovingTools");
      case "tool.decided":
        this.#calls.set(data.call_id, data.verdict.outcome);
        return this.#enter(this.#batchState());
      case "tool.started":
        this.#calls.set(data.call_id, "allowed");
        return this.#enter("ExecutingTools");
      case "tool.finished":
        this.#calls.delete(data.result.call_id);
        this.#answered = false;
        return this.#enter(this.#calls.size ? "ExecutingTools" : "StreamingLLM");
      case "turn.cancel_requested":
        return data.turn_id === this.turnId && this.#enter("Cancelled");
      case "turn.parked":
      case "turn.waiting":
      case "turn.suspended":
        return this.#idle(type.slice("turn.".length), this.state);
      case "turn.ended":
        this.#chores.delete(data.turn_id);
        if (data.turn_id !== (this.turnId ?? data.turn_id)) return; // a queued one
        this.turnId = null;
        return this.#idle(null, ENDINGS[data.result.status] ?? "Completing");
    }
  }

  #batchState() {
    const outcomes = [...this.#calls.values()];
    if (outcomes.includes(null)) return "EvaluatingTools";
    return outcomes.includes("ask") ? "ApprovingTools" : "ExecutingTools";
  }

  #afterBatch() {
    return this.#answered || this.#chores.has(this.turnId) ? "Completing" : "StreamingLLM";
  }

  #enter(state) {
    if (this.state === "Cancelled") return; // its open calls are answered on the way out
    Object.assign(this, { state, rest: null, from: null });
  }

  #idle(rest, from) {
    Object.assign(this, { state: "Idle", rest, from: from === "Idle" ? this.from : from });
  }
}
