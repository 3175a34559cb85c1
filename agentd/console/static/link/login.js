// Trading a link's code for a key, and the key for a token that holds until the daemon stops.

import { keepLogin, keptLogin, sign } from "./keys.js";

const PATIENCE = 15_000;
const NO_STORAGE = "a login needs HTTPS or localhost, and a browser that lets this page store data";

export class LoggedOut extends Error {}

export async function reasonOf(response) {
  const body = await response.json().catch(() => null);
  return body?.error ?? `the answer was HTTP ${response.status}`;
}

async function post(path, fields) {
  const body = JSON.stringify(fields);
  const response = await fetch(path, { method: "POST", body, signal: AbortSignal.timeout(PATIENCE) });
  if (response.ok) return response.json();
  const isRefusal = response.status === 401 || response.status === 403;
  throw new (isRefusal ? LoggedOut : Error)(await reasonOf(response));
}

async function storedLogin() {
  try {
    if (isSecureContext) return await keptLogin();
  } catch {
    // Reported below.
  }
  throw new LoggedOut(NO_STORAGE);
}

export async function redeem(code) {
  await storedLogin(); // first, so that a browser that cannot keep a login does not use up the code
  const { login_id, key } = await post("login", { code });
  await keepLogin(login_id, key);
}

export async function freshToken() {
  const login = await storedLogin();
  if (!login) throw new LoggedOut("");
  const nonce = crypto.randomUUID();
  const { challenge, proof } = await post("hello", { login_id: login.id, nonce });
  if (proof !== (await sign(login, "daemon", challenge, nonce))) {
    throw new LoggedOut("another program has taken this address, so do not reload this page");
  }
  return `${login.id}.${await sign(login, "page", challenge)}`;
}
