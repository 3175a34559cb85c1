// What every view wants to know: the daemon's counts, what waits for a person, and what may be chosen.

import { poll } from "./poll.js";
import { callAll } from "./rpc.js";
import { Watched } from "./watched.js";

/** `{status, approvals, choices}` */
export const pulse = new Watched();
export const pulseProblem = new Watched(null); // why the last look was refused

export function startPulse(signal) {
  async function look() {
    const requests = [["daemon/status"], ["approval/list"], ["daemon/choices"]];
    const [status, { approvals }, choices] = await callAll(requests, signal);
    pulseProblem.set(null);
    pulse.set({ status, approvals, choices });
  }
  poll(look, 1500, signal, (error) => pulseProblem.set(error.message));
}

/** With nobody attached, `prompt` would refuse what needs approval. Parked, it waits in the inbox. */
export function approverFor(choices) {
  return choices.approver === "prompt" && choices.approvers.includes("park") ? "park" : null;
}
