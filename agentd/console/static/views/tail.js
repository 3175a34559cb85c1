// What is not yet an entry: the reply being written, what waits for a person, and prompts in the queue.

import { pulse } from "../link/pulse.js";
import { arrange, h, redraw } from "../ui/dom.js";
import { icon } from "../ui/icons.js";
import { markdown } from "../ui/markdown.js";
import { approvalCard } from "./approval.js";
import { promptBubble } from "./entries.js";

export function createTail(id, story, onAsked) {
  const [thought, reply] = [h("div.thinking"), h("div.prose.streaming")];
  const [approvals, queue] = [h("div.cards"), h("div.entries")];
  let cards = new Map();
  let written = "";

  function update() {
    const { reasoning, text } = story.draft;
    const isThinking = story.phase.state === "StreamingLLM" && !text && !story.running.size;
    const glimpse = isThinking && reasoning.slice(-400).trim().split("\n").at(-1);
    redraw(thought, glimpse, () => isThinking && [icon("spinner"), h("span", glimpse || "Thinking…")]);
    if (text !== written) markdown((written = text), reply);
    const prompts = [...story.queued.values()].filter((prompt) => prompt.text);
    redraw(queue, [...story.queued.keys()], () => prompts.map((prompt) => promptBubble(prompt, true)));
    const own =
      pulse.value?.approvals.filter((asked) => [asked.session_id, asked.root_session].includes(id)) ?? [];
    const cardFor = (asked) =>
      cards.get(asked.approval_id) ??
      approvalCard(asked, pulse.value.choices, asked.session_id !== id && (asked.label ?? asked.session_id));
    const fresh = own.find((asked) => !cards.has(asked.approval_id));
    const hadFocus = approvals.contains(document.activeElement);
    cards = new Map(own.map((asked) => [asked.approval_id, cardFor(asked)]));
    arrange(
      approvals,
      Array.from(cards.values(), (card) => card.element),
    );
    if (hadFocus && !approvals.contains(document.activeElement)) {
      (approvals.firstChild ?? approvals.closest(".scroller")).focus({ preventScroll: true });
    }
    if (fresh) onAsked(cards.get(fresh.approval_id).element);
  }

  return { element: h("div.tail", thought, reply, approvals, queue), update };
}
