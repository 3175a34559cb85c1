// One session: its heading, and the tabs, which all draw on one stream of its events.

import { follow } from "../link/follow.js";
import { nudge, poll } from "../link/poll.js";
import { call } from "../link/rpc.js";
import { Watched } from "../link/watched.js";
import { Story } from "../model/story.js";
import { arrange, h, oncePerFrame, redraw } from "../ui/dom.js";
import { folderName, money, sentence, tokens } from "../ui/format.js";
import { icon } from "../ui/icons.js";
import { empty, failure, loading, sessionHref, statusPill } from "../ui/parts.js";
import { machineTab } from "./machine.js";
import { timelineTab } from "./timeline.js";
import { traceTab } from "./trace.js";
import { transcriptTab } from "./transcript.js";

const TABS = new Map([
  ["transcript", transcriptTab],
  ["timeline", timelineTab],
  ["trace", traceTab],
  ["machine", machineTab],
]);
const SETTLING = 50; // ms without a turn starting, resting or ending, after which the polls ask again

export function sessionView(signal, id, firstTab) {
  const story = new Story();
  const detail = new Watched(); // what session/get last said
  const [title, facts, body] = [h("h1", { tabindex: -1 }, "Session"), h("div.facts"), h("div.tab-body")];
  const links = new Map(
    [...TABS.keys()].map((name) => [name, h("a", { href: sessionHref(id, name) }, sentence(name))]),
  );
  const head = h(
    "header.session-head",
    title,
    facts,
    h("nav.tabs", { "aria-label": "Views" }, [...links.values()]),
  );
  const placeholder = loading();
  let [tab, problem, caughtUp] = [null, null, false];

  const draw = oncePerFrame(() => {
    caughtUp ||= story.seq >= detail.value?.session.last_seq;
    if (caughtUp && !problem) tab.view ??= TABS.get(tab.name)({ id, story, detail }, tab.life.signal);
    arrange(body, [problem ?? tab.view?.element ?? placeholder]);
    head.hidden = Boolean(problem) && !detail.value;
    if (!problem) tab.view?.update();
  }, signal);

  function open(name) {
    tab?.life.abort();
    tab = { name: TABS.has(name) ? name : "transcript", life: new AbortController(), view: null };
    for (const [own, link] of links) link.ariaCurrent = own === tab.name ? "page" : null;
    draw();
  }

  function onRefusal(error) {
    const back = h("a.button", { href: "#/" }, "All sessions");
    problem ??=
      error.kind === "not_found"
        ? empty("search", "There is no such session", `“${id}” has been deleted, or never existed.`, back)
        : failure("The session cannot be read", error, back);
    draw();
  }

  async function look() {
    const answer = await call("session/get", { session_id: id }, signal);
    const { session } = answer;
    const isAnother = detail.value && detail.value.session.created_at !== session.created_at;
    if (isAnother) location.reload(); // it was deleted, and its id used again
    detail.set(answer);
    title.textContent = title.title = session.title || id;
    redraw(facts, session, () => factsOf(session));
    problem = null;
    draw();
  }

  // The heading keeps step with the transcript, without a request for every event.
  let [lookedAt, timer] = ["", null];
  function onChange() {
    draw();
    const moment = `${story.phase.turnId} ${story.phase.rest}`;
    if (!caughtUp || moment === lookedAt) return;
    lookedAt = moment;
    clearTimeout(timer);
    timer = setTimeout(nudge, SETTLING);
  }

  signal.addEventListener("abort", () => tab.life.abort());
  open(firstTab);
  poll(look, 2000, signal, onRefusal);
  follow(id, story, { onChange, onRefusal }, signal);
  return {
    element: h("div.session", head, body),
    accepts([otherId, name]) {
      if (otherId === id) open(name);
      return otherId === id;
    },
  };
}

function factsOf(session) {
  const { usage, parent } = session;
  return [
    statusPill(session.status),
    parent && h("a", { href: sessionHref(parent), "data-key": "parent" }, icon("branch"), "Its parent"),
    session.agent && h("span", session.agent),
    h("span", { title: session.cwd }, folderName(session.cwd)),
    session.model && h("span", session.model),
    h("span.tokens", `${tokens(usage)} tokens`),
    usage.cost_usd !== null && h("span", money(usage.cost_usd)),
    h("code.id", { title: "The session's id" }, session.session_id),
  ];
}
