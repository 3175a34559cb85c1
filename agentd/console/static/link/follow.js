// One session's events and deltas, across lost connections, without gap or repeat.
//
// A browser has six connections for all its tabs, and a stream holds one. So a hidden tab lets its stream go,
// and a window that finds the others holding theirs asks for events in turn, and does without deltas.

import { pause } from "./poll.js";
import { RpcError, Unreachable, call, exchange } from "./rpc.js";

const MOST_STREAMS = 4;

/** Says whether there was a free one. */
async function inFreeSlot(work) {
  for (let slot = 0; slot < MOST_STREAMS; slot += 1) {
    const useIfFree = (lock) => lock && work().then(() => true);
    if (await navigator.locks.request(`stream-${slot}`, { ifAvailable: true }, useIfFree)) return true;
  }
  return false;
}

export async function follow(session_id, story, { onChange, onRefusal }, signal) {
  let attempt = null;
  document.addEventListener("visibilitychange", () => document.hidden && attempt?.abort(), { signal });
  signal.addEventListener("abort", () => attempt?.abort());

  async function listen() {
    const request = ["session/subscribe", { session_id, after: story.seq }];
    for await (const messages of exchange([request], attempt.signal)) {
      for (const { method, params, error } of messages) {
        if (error || method === "failure") throw new RpcError(error ?? params);
        if (method === "event") story.apply(params);
        if (method === "delta") story.applyDelta(params);
      }
      onChange();
    }
  }

  async function catchUp() {
    const { events } = await call("session/events", { session_id, after: story.seq }, attempt.signal);
    if (!events.length) return;
    for (const event of events) story.apply(event);
    onChange();
    await catchUp();
  }

  while (!signal.aborted) {
    attempt = new AbortController();
    story.dropDraft(); // it would have a hole
    try {
      if (!document.hidden && !(await inFreeSlot(listen))) await catchUp();
    } catch (error) {
      if (error instanceof RpcError) onRefusal(error);
      else if (!(error instanceof Unreachable || attempt.signal.aborted)) reportError(error);
    }
    await pause(1000, signal);
  }
}
