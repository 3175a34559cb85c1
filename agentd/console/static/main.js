// Logs in, and then shows the view that the URL's fragment names.

import { redeem } from "./link/login.js";
import { connection } from "./link/rpc.js";
import { startPulse } from "./link/pulse.js";
import { applyTheme } from "./ui/theme.js";
import { costView } from "./views/cost.js";
import { inboxView } from "./views/inbox.js";
import { loggedOutView } from "./views/logged-out.js";
import { overviewView } from "./views/overview.js";
import { sessionView } from "./views/session.js";
import { createShell } from "./views/shell.js";
import { startView } from "./views/start.js";

const VIEWS = new Map([
  ["sessions", overviewView],
  ["session", sessionView],
  ["inbox", inboxView],
  ["cost", costView],
  ["new", startView],
]);
const CODE = /^#login=([\w-]*)/;

function route() {
  try {
    const [name, ...args] = location.hash.replace(/^#\/?/, "").split("/").map(decodeURIComponent);
    if (VIEWS.has(name) && (name !== "session" || args[0])) return [name, args];
  } catch {
    // A mangled link leads to the overview, as an unknown one does.
  }
  return ["sessions", []];
}

/** Returns why the link did not log in, if it did not. */
async function takeCode() {
  const code = CODE.exec(location.hash)?.[1];
  if (code === undefined) return null;
  history.replaceState(null, "", "#/");
  return redeem(code).then(
    () => null,
    (error) => error.message,
  );
}

function run(loginProblem) {
  const page = new AbortController();
  const shell = createShell(page.signal);
  let current = null;

  function show() {
    const [name, args] = route();
    if (current?.name === name && current.view.accepts?.(args)) return;
    current?.life.abort();
    const life = new AbortController();
    current = { name, life, view: VIEWS.get(name)(life.signal, ...args) };
    shell.show(name, current.view);
  }

  connection.watch(({ state, reason }) => {
    if (state !== "out") return;
    page.abort();
    current?.life.abort();
    document.body.replaceChildren(loggedOutView(loginProblem ?? reason));
  }, page.signal);
  document.body.replaceChildren(shell.element);
  addEventListener("hashchange", () => CODE.test(location.hash) || show(), { signal: page.signal });
  startPulse(page.signal);
  show();
}

applyTheme();
addEventListener("hashchange", () => CODE.test(location.hash) && location.reload());
run(await takeCode());
