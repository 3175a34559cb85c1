// One session's events and deltas, across lost connections, without gap or repeat.

import { pause } from "./poll.js";
import { RpcError, Unreachable, exchange } from "./rpc.js";

/** A hidden tab lets its connection go: a browser has only six for all its tabs. */
export async function follow(session_id, story, { onChange, onRefusal }, signal) {
  let attempt = null;
  document.addEventListener("visibilitychange", () => document.hidden && attempt?.abort(), { signal });
  signal.addEventListener("abort", () => attempt?.abort());

  async function listen() {
    story.dropDraft(); // it would have a hole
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

  while (!signal.aborted) {
    attempt = new AbortController();
    try {
      if (!document.hidden) await listen();
    } catch (error) {
      if (error instanceof RpcError) onRefusal(error);
      else if (!(error instanceof Unreachable || attempt.signal.aborted)) reportError(error);
    }
    await pause(1000, signal);
  }
}
