// The list of sessions, with the subagents of those at work and a line on what each is doing.

import { RpcError, callAll, settle } from "../link/rpc.js";
import { Story, subjectOf } from "./story.js";

const TAIL = 30; // events that are read to tell what a session is doing
const MOST_LOOKUPS = 24; // of each kind, in one refresh
const TROUBLED = ["failed", "blocked", "limit"];
const ASKS = { question: "Asks", plan: "Proposes a plan" };
const DOINGS = {
  StreamingLLM: "Waiting for the model",
  Compacting: "Summarising its history",
  EvaluatingTools: "Checking its calls",
  Completing: "Finishing",
};

const isAnswer = (answer) => !(answer instanceof RpcError);

export class Board {
  sessions = [];
  search = "";
  hasMore = false;
  today = null;
  #children = [];
  #activities = new Map(); // by session: the last seq, and what it was doing then

  async refresh(search, limit, approvals, signal) {
    const list = ["session/list", { search, limit, order: "updated" }];
    const [page, report] = await callAll([list, ["usage/report", { days: 1, by: [] }]], signal);
    // What has waited long has dropped off the first page, and matters most.
    const waiting = new Set(search ? [] : approvals.map((asked) => asked.root_session ?? asked.session_id));
    for (const session of page.sessions) waiting.delete(session.session_id);
    const older = await lookUp([...waiting], (session_id) => ["session/get", { session_id }], signal);
    const sessions = [...page.sessions, ...older.map(([, detail]) => detail.session)];
    const parents = sessions.filter(({ status }) => status === "waiting" || status === "parked");
    const broods = await lookUp(
      parents,
      (one) => ["session/list", { parent: one.session_id, limit: 20 }],
      signal,
    );
    const children = broods.flatMap(([, brood]) => brood.sessions.toReversed());
    this.#children = children.filter(({ status }) =>
      ["running", "queued", "waiting", "parked"].includes(status),
    );
    await this.#readTails([...sessions, ...this.#children], signal);
    Object.assign(this, { sessions, search, hasMore: page.next_cursor !== null, today: report.total });
  }

  childrenOf(session) {
    return this.#children.filter((child) => child.parent === session.session_id);
  }

  /** `{text, subject?}`, or null if there is nothing to add to its status. */
  activityOf(session, approvals = []) {
    const asked = approvals.find((approval) => approval.session_id === session.session_id);
    if (asked)
      return { text: ASKS[asked.kind] ?? `Wants to use ${asked.tool}`, subject: subjectOf(asked.arguments) };
    if (session.status === "waiting") return { text: "Waiting for its subagents" };
    if (session.status === "parked" && this.childrenOf(session).length)
      return { text: "A subagent needs you" };
    return this.#activities.get(session.session_id)?.activity ?? null;
  }

  async #readTails(sessions, signal) {
    const telling = sessions.filter(({ status }) => status === "running" || TROUBLED.includes(status));
    const ids = new Set(telling.map((session) => session.session_id));
    for (const id of this.#activities.keys()) if (!ids.has(id)) this.#activities.delete(id);
    const readAt = (session) => this.#activities.get(session.session_id)?.readAt ?? 0;
    const stale = telling
      .filter((session) => this.#activities.get(session.session_id)?.seq !== session.last_seq)
      .sort((one, other) => readAt(one) - readAt(other));
    const tailOf = ({ session_id, status, last_seq }) => {
      const limit = status === "running" ? TAIL : 3;
      return ["session/events", { session_id, after: Math.max(0, last_seq - limit), limit }];
    };
    for (const [session, { events }] of await lookUp(stale, tailOf, signal)) {
      const read = { seq: session.last_seq, readAt: Date.now(), activity: activityIn(events) };
      this.#activities.set(session.session_id, read);
    }
  }
}

/** Pairs of an item and its answer. A session may have been deleted meanwhile, so refusals are left out. */
async function lookUp(items, requestFor, signal) {
  const answers = await settle(items.slice(0, MOST_LOOKUPS).map(requestFor), signal);
  return answers.map((answer, place) => [items[place], answer]).filter(([, answer]) => isAnswer(answer));
}

function activityIn(events) {
  const story = new Story();
  for (const event of events) story.apply(event);
  const [call] = story.running;
  if (call) return { text: call.name, subject: call.subject };
  const text = DOINGS[story.phase.state] ?? story.entries.at(-1)?.result?.error?.message;
  return text ? { text } : null;
}
