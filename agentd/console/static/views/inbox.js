// All that waits for a person, oldest first. A decided card stays in its place until the view is left.

import { pulse } from "../link/pulse.js";
import { call } from "../link/rpc.js";
import { arrange, h } from "../ui/dom.js";
import { plural } from "../ui/format.js";
import { empty, loading, page } from "../ui/parts.js";
import { approvalCard } from "./approval.js";

const MOST_OPEN = 30; // more come as these are decided
const MOST_KEPT = 200;

export function inboxView(signal) {
  const [list, tally] = [h("div.cards", loading()), h("span.tally", { role: "status" })];
  const nothing = empty(
    "inbox",
    "Nothing is waiting",
    "Calls that need approval, plans and questions arrive here.",
  );
  const cards = new Map();

  function titleOf({ session_id, root_session, label }) {
    const title = new Text(root_session ?? session_id);
    call("session/get", { session_id: title.data }, signal).then(
      ({ session }) =>
        (title.data = [session.agent, session.title, label].filter(Boolean).join(" · ") || title.data),
      () => {}, // its id will do
    );
    return title;
  }

  pulse.watch(({ approvals, choices }) => {
    const open = new Set(approvals.map((approval) => approval.approval_id));
    for (const approval of approvals.slice(0, MOST_OPEN)) {
      if (!cards.has(approval.approval_id)) {
        cards.set(approval.approval_id, approvalCard(approval, choices, titleOf(approval)));
      }
    }
    for (const [id, card] of cards) {
      if (open.has(id)) continue;
      card.expire();
      if (cards.size > MOST_KEPT) cards.delete(id);
    }
    tally.textContent = open.size ? `${plural(open.size, "decision")} to make` : cards.size ? "All done" : "";
    arrange(list, cards.size ? Array.from(cards.values(), (card) => card.element) : [nothing]);
  }, signal);

  const element = page("Inbox", tally, list);
  element.classList.add("narrow");
  return { element };
}
