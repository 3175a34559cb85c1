// A session's events, folded into what a transcript shows. It touches no DOM, and may start at any event.

import { Phase } from "./phase.js";
import { Spans } from "./spans.js";
import { remarkFor } from "./remarks.js";

const MOST_LIVE_OUTPUT = 20_000; // characters, from the end
const SUBJECTS = ["command", "pattern", "path", "url", "query", "question", "agent", "name", "prompt"];
const DRAFT_ENDS = ["model.replied", "model.failed", "model.interrupted", "turn.resumed", "turn.suspended"];

/** The argument that says most about a call, on one line. */
export function subjectOf(args) {
  const listed =
    Array.isArray(args.tasks) && args.tasks.map((task) => task?.label ?? task?.prompt).join(", ");
  const subject = listed || SUBJECTS.map((key) => args[key]).find((value) => typeof value === "string");
  return (subject ?? "").slice(0, 300).replace(/\s+/g, " ").trim();
}

/** The prompt of a subagent or a schedule has no words of the user's own, so its quoted text is shown. */
function promptOf({ parts }) {
  const texts = parts.filter((part) => part.type === "text");
  const own = texts.filter((part) => !part.quoted);
  const shown = own.length ? own : texts;
  const text = shown.map((part) => part.text).join("\n");
  return { kind: "prompt", text, files: parts.length - shown.length };
}

export class Story {
  seq = 0;
  /** Only ever appended to. An entry's `version` rises when it changes. */
  entries = [];
  /** Prompts that have yet to enter the conversation, by turn. */
  queued = new Map();
  running = new Set();
  draft = { reasoning: "", text: "" };
  /** Of the turn under way, or else of the latest. */
  settings = null;
  phase = new Phase();
  spans = new Spans();
  #calls = new Map();
  #children = new Map();

  apply(event) {
    const { type, data } = event;
    this.seq = event.seq;
    this.phase.apply(event);
    if (DRAFT_ENDS.includes(type)) this.dropDraft();
    this.#take(type, data, Date.parse(event.at));
    const remark = remarkFor(type, data);
    if (remark) this.#add({ kind: "remark", ...remark });
    this.spans.apply(event, this);
  }

  applyDelta({ kind, text, call_id }) {
    if (kind !== "output") this.draft[kind] += text;
    else this.#change(call_id, (call) => (call.live = (call.live + text).slice(-MOST_LIVE_OUTPUT)));
  }

  dropDraft() {
    this.draft = { reasoning: "", text: "" };
  }

  #take(type, data, at) {
    switch (type) {
      case "turn.accepted": {
        const settings = data.settings.chore ? null : data.settings;
        const prompt = { ...promptOf(data.prompt), at, steers: !!data.steers, settings };
        if (!settings && data.turn_id.startsWith("fork_")) this.#inherit(data.history ?? [], prompt);
        if (!this.phase.turnId) this.settings = settings ?? this.settings;
        return this.queued.set(data.turn_id, prompt);
      }
      case "turn.started":
        return (this.settings = this.queued.get(data.turn_id)?.settings ?? this.settings);
      case "prompt.delivered":
        return this.#deliver(data.accepted_as);
      case "mode.changed":
        for (const [id, holder] of [[this.phase.turnId, this], ...this.queued]) {
          if (data.turn_id && data.turn_id !== id) continue;
          holder.settings &&= { ...holder.settings, mode: data.mode };
        }
        return;
      case "model.replied":
        return data.message.parts.forEach((part) => this.#addPart(part));
      case "model.interrupted":
        return this.#addPart({ type: "text", text: data.text });
      case "model.reported":
        return this.#addActivity(data.activity, at);
      case "plan.proposed":
        this.#addPart({ type: "tool_call", id: data.call_id, name: "plan", arguments: {} });
        return this.#change(data.call_id, (call) => (call.verdict = { outcome: "ask" }));
      case "tool.decided":
        return this.#change(data.call_id, (call) => (call.verdict = data.verdict));
      case "approval.requested":
        return this.#change(data.call_id, (call) => (call.diff = data.diff));
      case "tool.started":
        return this.#start(data.call_id, at);
      case "tool.finished":
        return this.#finish(data.result, at);
      case "child.started": {
        const child = { session: data.child_session, label: data.label, result: null };
        this.#children.set(data.child_turn, [data.call_id, child]);
        return this.#change(data.call_id, (call) => call.children.push(child));
      }
      case "child.ended": {
        const [callId, child] = this.#children.get(data.result.turn_id) ?? [];
        return this.#change(callId, () => (child.result = data.result));
      }
      case "turn.ended":
        return this.#end(data, at);
    }
  }

  /** A fork's first turn only brings the conversation so far, and its prompt says where from. */
  #inherit(history, prompt) {
    for (const message of history) {
      if (message.role === "tool") message.results.forEach((result) => this.#finish(result));
      else if (message.role === "assistant") message.parts.forEach((part) => this.#addPart(part));
      else if (!message.hidden) this.#add(promptOf(message));
    }
    prompt.kind = "remark";
  }

  #addPart(part) {
    if (part.type === "tool_call") {
      const { name, arguments: args } = part;
      const call = { kind: "call", name, args, subject: subjectOf(args), live: "", children: [] };
      this.#calls.set(part.id, this.#add(call));
    } else if (part.text?.trim()) {
      this.#add({ kind: part.type, text: part.text });
    }
  }

  /** What a vendor's CLI did by itself. */
  #addActivity({ kind, text = "", call_id, tool, arguments: args, is_error }, at) {
    if (kind === "text" || kind === "reasoning") {
      this.draft[kind] = "";
      this.#addPart({ type: kind, text });
    } else if (kind === "tool_call") {
      this.#addPart({ type: kind, id: call_id, name: tool ?? "tool", arguments: args ?? {} });
      this.#start(call_id, at);
    } else if (kind === "tool_result") {
      this.#finish({ call_id, text, is_error }, at);
    }
  }

  #start(callId, at) {
    this.#change(callId, (call) => this.running.add(Object.assign(call, { startedAt: at, live: "" })));
  }

  #finish({ call_id, text, is_error, images = [] }, at) {
    this.#change(call_id, (call) => {
      Object.assign(call, {
        result: { text, failed: is_error, images: images.length },
        endedAt: at,
        live: "",
      });
      this.running.delete(call);
    });
  }

  #deliver(turnId) {
    const prompt = this.queued.get(turnId);
    if (prompt && (prompt.text || prompt.files)) this.#add(prompt);
    this.queued.delete(turnId);
  }

  #end({ turn_id, result }, at) {
    const isFork = this.queued.get(turn_id)?.kind === "remark";
    this.#deliver(turn_id);
    if (this.phase.turnId === null) {
      this.dropDraft();
      for (const call of this.running) Object.assign(call, { abandoned: true, version: call.version + 1 });
      this.running.clear();
    }
    const start = this.spans.turns.get(turn_id)?.start;
    if (result.joined || (isFork && !result.error)) return;
    this.#add({ kind: "ending", result, seconds: start ? (at - start) / 1000 : null });
  }

  #add(entry) {
    this.entries.push(Object.assign(entry, { version: 0 }));
    return entry;
  }

  #change(callId, change) {
    const call = this.#calls.get(callId);
    if (!call) return;
    change(call);
    call.version += 1;
  }
}
