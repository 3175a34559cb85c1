// The socket's protocol over HTTP. Each POST is one connection: request lines in, answer lines out.

import { forgetLogin, keptLogin } from "./keys.js";
import { LoggedOut, freshToken, reasonOf } from "./login.js";
import { Watched } from "./watched.js";

const LONGEST_SILENCE = 45_000; // the daemon sends an empty line every 15 s

/** `state` is "connecting", "online", "offline" or "out". */
export const connection = new Watched({ state: "connecting" });

export class RpcError extends Error {
  constructor({ message, data }) {
    super(message);
    this.kind = data?.kind;
  }
}

export class Unreachable extends Error {
  constructor() {
    super("the daemon cannot be reached");
  }
}

let token = null;

function become(state, reason) {
  if (connection.value.state !== state && connection.value.state !== "out") connection.set({ state, reason });
}

async function post(body, signal, isRetry = false) {
  const headers = { Authorization: `Bearer ${await (token ??= freshToken())}` };
  const response = await fetch("rpc", { method: "POST", headers, body, signal });
  if (response.ok) return response;
  const reason = await reasonOf(response);
  if (response.status === 413) throw new RpcError({ message: reason });
  if (response.status !== 401) throw new Error(reason);
  if (isRetry) throw new LoggedOut(reason);
  token = null; // the daemon may have restarted
  return post(body, signal, true);
}

/** Sends `[method, params]` pairs, whose ids are their places. Yields messages in batches, as they come. */
export async function* exchange(requests, signal) {
  const lines = requests.map(([method, params], id) =>
    JSON.stringify({ jsonrpc: "2.0", id, method, params }),
  );
  const done = new AbortController();
  const end = () => done.abort();
  let watchdog = setTimeout(end, LONGEST_SILENCE);
  signal?.addEventListener("abort", end);
  try {
    signal?.throwIfAborted();
    const response = await post(lines.join("\n"), done.signal);
    become("online");
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    let partial = "";
    for (let chunk; !(chunk = await reader.read()).done;) {
      clearTimeout(watchdog);
      watchdog = setTimeout(end, LONGEST_SILENCE);
      const whole = chunk.value.split("\n");
      whole[0] = partial + whole[0];
      partial = whole.pop();
      yield whole.filter(Boolean).map((line) => JSON.parse(line));
    }
  } catch (error) {
    if (signal?.aborted || error instanceof RpcError) throw error;
    token = null; // whoever answers next must prove itself first
    become(error instanceof LoggedOut ? "out" : "offline", error.message);
    throw new Unreachable();
  } finally {
    clearTimeout(watchdog);
    signal?.removeEventListener("abort", end);
    end();
  }
}

/** For each request its result, or an RpcError. */
export async function settle(requests, signal) {
  const answers = new Map();
  if (!requests.length) return [];
  for await (const messages of exchange(requests, signal)) {
    for (const { id, result, error } of messages) answers.set(id, error ? new RpcError(error) : result);
  }
  if (answers.has(null)) throw answers.get(null); // the daemon could not read a line
  if (answers.size < requests.length) throw new Unreachable();
  return requests.map((_, id) => answers.get(id));
}

export async function callAll(requests, signal) {
  const answers = await settle(requests, signal);
  const failure = answers.find((answer) => answer instanceof RpcError);
  if (failure) throw failure;
  return answers;
}

export const call = async (method, params, signal) => (await callAll([[method, params]], signal))[0];

/** Ends this browser's login, for all of its tabs. Its key goes even if the daemon cannot be told. */
export async function logOut() {
  // The revocation ends the exchange that asks for it, so there is no answer to wait for.
  await call("console/revoke", { login_id: (await keptLogin())?.id ?? "none" }).catch(() => {});
  await forgetLogin();
  become("out", "you have logged out");
}
