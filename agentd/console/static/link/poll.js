// Asking again and again, for what the protocol has no stream for.

import { RpcError, Unreachable } from "./rpc.js";

const WHILE_HIDDEN = 10_000;
const WHILE_OFFLINE = 1500;
const nudges = new EventTarget();

/** Makes every poll ask now, after something was changed. */
export const nudge = () => nudges.dispatchEvent(new Event("nudge"));
document.addEventListener("visibilitychange", nudge);

/** Ends early at a nudge or an abort. */
export function pause(milliseconds, signal) {
  return new Promise((resolve) => {
    const over = new AbortController();
    const timer = setTimeout(wake, signal.aborted ? 0 : milliseconds);
    function wake() {
      clearTimeout(timer);
      over.abort();
      resolve();
    }
    nudges.addEventListener("nudge", wake, { signal: over.signal });
    signal.addEventListener("abort", wake, { signal: over.signal });
  });
}

/** `onRefusal` hears what the daemon refuses. That it cannot be reached is for the shell to show. */
export async function poll(work, interval, signal, onRefusal = () => {}) {
  let nudged = false;
  nudges.addEventListener("nudge", () => (nudged = true), { signal });
  while (!signal.aborted) {
    let wait = interval;
    nudged = false;
    try {
      await work();
    } catch (error) {
      if (signal.aborted) return;
      if (error instanceof Unreachable) wait = WHILE_OFFLINE;
      else if (error instanceof RpcError) onRefusal(error);
      else reportError(error);
    }
    if (!nudged) await pause(document.hidden ? Math.max(wait, WHILE_HIDDEN) : wait, signal);
  }
}
