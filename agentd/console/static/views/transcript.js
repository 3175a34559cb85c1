// The conversation. Only a window of it is in the DOM, so that its length costs nothing.

import { pulse } from "../link/pulse.js";
import { arrange, h, keepingFocus } from "../ui/dom.js";
import { icon } from "../ui/icons.js";
import { createComposer } from "./composer.js";
import { drawEntry } from "./entries.js";
import { machineRail } from "./machine.js";
import { createTail } from "./tail.js";

const STEP = 60; // entries that the window moves by
const WINDOW = 3 * STEP;
const NEAR = 600; // px from an edge of the window, at which it moves
const AT_END = 40; // px

export function transcriptTab(context, signal) {
  const { id, story } = context;
  const [entries, tail] = [h("div.entries"), createTail(id, story, showFromTop)];
  const column = h("div.column", entries, tail.element);
  const scroller = h(
    "div.scroller.transcript",
    { tabindex: 0, role: "region", "aria-label": "Transcript" },
    column,
  );
  const latest = h("button.button.latest", { hidden: true, onclick: toEnd }, icon("down"), "Latest");
  const [composer, rail] = [createComposer(context, toEnd, signal), machineRail(context, signal)];
  let drawn = new Map(); // by entry: its element, and the version that it shows
  let [start, pinned, lastTop] = [0, true, 0];

  function drawWindow() {
    if (pinned) start = Math.max(0, story.entries.length - WINDOW);
    const earlier = drawn;
    drawn = new Map();
    for (const [place, entry] of story.entries.slice(start, start + WINDOW).entries()) {
      const known = earlier.get(entry);
      // A click is lost if its target is replaced, so that waits.
      const isCurrent = known?.version === entry.version || known?.element.matches(":active");
      drawn.set(
        entry,
        isCurrent ? known : { version: entry.version, element: drawEntry(entry, start + place) },
      );
    }
    keepingFocus(entries, () =>
      arrange(
        entries,
        Array.from(drawn.values(), ({ element }) => element),
      ),
    );
    tail.element.hidden = start + WINDOW < story.entries.length;
  }

  const below = () => scroller.scrollHeight - scroller.clientHeight - scroller.scrollTop;

  function keepPinned() {
    pinned ||= below() < 1 && !tail.element.hidden; // as when all of it fits
    latest.hidden = pinned;
    if (pinned) scroller.scrollTop = scroller.scrollHeight;
    lastTop = scroller.scrollTop;
  }

  function toEnd() {
    pinned = true;
    update();
  }

  /** Or a long command would arrive with its buttons in sight and its start out of it. */
  function showFromTop(card) {
    if (!pinned || card.offsetHeight < scroller.clientHeight - AT_END) return;
    card.scrollIntoView();
    [pinned, lastTop, latest.hidden] = [false, scroller.scrollTop, false];
  }

  /** What is on screen stays where it is. */
  function moveWindow(by) {
    const anchor = by < 0 ? entries.firstElementChild : entries.lastElementChild;
    const top = anchor.getBoundingClientRect().top;
    start = Math.max(0, Math.min(start + by, story.entries.length - WINDOW));
    drawWindow();
    if (anchor.isConnected) scroller.scrollTop += anchor.getBoundingClientRect().top - top;
  }

  scroller.addEventListener("scroll", () => {
    if (below() < AT_END && !tail.element.hidden) pinned ||= scroller.scrollTop > lastTop;
    else if (scroller.scrollTop < lastTop) pinned = false;
    if (!pinned && scroller.scrollTop < NEAR && start > 0) moveWindow(-STEP);
    else if (below() < NEAR && tail.element.hidden) moveWindow(STEP);
    latest.hidden = pinned;
    lastTop = scroller.scrollTop;
  });
  // Opening a fold is a wish to read it, and not to be carried past it.
  entries.addEventListener(
    "click",
    (event) => event.target.closest("details:not([open]) > summary") && (pinned = false),
  );
  const sizes = new ResizeObserver(keepPinned);
  for (const element of [column, scroller]) sizes.observe(element);
  signal.addEventListener("abort", () => sizes.disconnect());

  function update() {
    drawWindow();
    tail.update();
    composer.update();
    rail.update();
    keepPinned();
  }
  pulse.watch(() => scroller.isConnected && tail.update(), signal);

  const element = h(
    "div.split",
    h("div.conversation", scroller, h("div.dock", latest, composer.element)),
    rail.element,
  );
  return { element, update };
}
