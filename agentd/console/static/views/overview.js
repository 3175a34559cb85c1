// Every session: what waits for a person, what is at work and on what, and what it all costs.

import { nudge, poll } from "../link/poll.js";
import { pulse } from "../link/pulse.js";
import { Board } from "../model/board.js";
import { arrange, h, keepingFocus, redraw } from "../ui/dom.js";
import { exact } from "../ui/exact.js";
import { ago, folderName, money, plural, tokens } from "../ui/format.js";
import { icon } from "../ui/icons.js";
import { empty, failure, isOpen, loading, page, sessionHref, stat, statusPill } from "../ui/parts.js";

const PAGE = 50;
const MOST = 1000;
const GROUPS = [
  ["Waiting for you", (status) => status === "parked"],
  ["At work", (status) => isOpen(status) && status !== "parked"],
  ["Recent", (status) => !isOpen(status)],
];

export function overviewView(signal) {
  const board = new Board();
  const search = h("input", {
    type: "search",
    placeholder: "Search sessions",
    "aria-label": "Search sessions",
  });
  const [stats, list] = [h("div.stats"), h("div.groups", loading())];
  const groups = GROUPS.map(([title]) => h("section", h("h2.group", title), h("div.rows")));
  const more = h("button.button.more", { onclick: () => ask(Math.min(MOST, limit + PAGE)) }, "Show more");
  let rows = new Map();
  let limit = PAGE;
  let typing = null;

  function ask(wanted) {
    limit = wanted;
    nudge();
  }
  Object.assign(search, { maxLength: 200 }).dataset.typing = "";
  search.addEventListener("input", () => {
    clearTimeout(typing);
    typing = setTimeout(() => ask(PAGE), 150);
  });

  function draw() {
    const earlier = rows;
    rows = new Map();
    const rowOf = (session) => {
      const id = session.session_id;
      const link = earlier.get(id) ?? h("a.row", { href: sessionHref(id), "data-key": id, "data-row": true });
      const facts = [session, board.activityOf(session, pulse.value?.approvals), ago(session.updated_at)];
      rows.set(id, link);
      return redraw(link, facts, () => cells(...facts));
    };
    const filled = groups.filter((group, place) => {
      const own = board.sessions.filter((session) => GROUPS[place][1](session.status));
      arrange(group.lastChild, own.flatMap((session) => [session, ...board.childrenOf(session)]).map(rowOf));
      return own.length;
    });
    arrange(
      list,
      filled.length ? [...filled, board.hasMore && limit < MOST && more] : [nothing(board.search)],
    );
  }

  async function look() {
    await board.refresh(search.value.trim(), limit, pulse.value?.approvals ?? [], signal);
    keepingFocus(list, draw);
    drawStats();
  }

  function drawStats() {
    if (!pulse.value) return;
    const { status, approvals } = pulse.value;
    redraw(stats, [status, approvals.length, board.today], () =>
      figures(status, approvals.length, board.today),
    );
  }

  pulse.watch(drawStats, signal);
  poll(look, 1500, signal, (error) => arrange(list, [failure("The sessions cannot be listed", error)]));
  return { element: page("Sessions", h("label.search", icon("search"), search), stats, list) };
}

function figures(status, waiting, today) {
  const unpriced = today?.unpriced_calls ? `${plural(today.unpriced_calls, "call")} unpriced` : null;
  const inbox = { href: "#/inbox", tone: waiting ? "warn" : null };
  return [
    stat("Waiting for you", waiting, waiting ? "Open the inbox" : "Nothing to decide", inbox),
    stat("Running", status.running, `${status.waiting} delegating`),
    stat("Queued", status.queued, `${status.suspended} suspended`),
    stat(
      "Spent today",
      money(today?.usage.cost_usd ?? null),
      unpriced ?? `${today ? tokens(today.usage) : 0} tokens`,
      {
        href: "#/cost",
      },
    ),
  ];
}

function cells(session, activity, when) {
  const about = [session.agent, folderName(session.cwd), session.model].filter(Boolean).join(" · ");
  return [
    h("span.row-status", statusPill(session.status)),
    h(
      "span.row-main",
      h("span.row-title", session.parent && icon("branch"), session.title || session.session_id),
      activity &&
        h("span.row-activity", activity.text, activity.subject && h("code", exact(activity.subject))),
    ),
    h("span.row-about", { title: session.cwd }, about),
    h("span.row-cost", { title: `${tokens(session.usage)} tokens` }, money(session.usage.cost_usd)),
    h("span.row-when", when),
  ];
}

function nothing(search) {
  if (search)
    return empty("search", "Nothing matches", `No session's title, folder, agent or answer has “${search}”.`);
  const start = h("a.button.primary", { href: "#/new", "data-key": "start" }, "Start a turn");
  return empty(
    "sessions",
    "No sessions yet",
    "Turns appear here as they start, wherever they come from.",
    start,
  );
}
