// The Markdown that models write: paragraphs, headings, code, lists, quotes and tables. HTML stays text.

import { arrange, h } from "./dom.js";
import { inline } from "./inline.js";

const DEEPEST = 6;
const MOST_COLUMNS = 40;
const FENCE = /^( {0,3})(`{3,}|~{3,})[^`]{0,200}$/;
const HEADING = /^(#{1,6}) (.*)$/;
const RULE = /^ {0,3}(-{3,}|\*{3,}|_{3,}) *$/;
const QUOTE = /^ {0,3}> ?/;
const ITEM = /^( {0,3})([-*+]|\d{1,9}[.)]) /;

const isDivider = (line = "") => line.includes("|") && line.includes("-") && /^[ |:-]+$/.test(line);
const startsBlock = (line) => [FENCE, HEADING, RULE, QUOTE, ITEM].some((pattern) => pattern.test(line));
const outdented = (line, most) => line.slice(Math.min(most, line.search(/[^ ]|$/)));

/** The kind of the block that starts at that line, and the line after its last. */
function extent(lines, start) {
  const first = lines[start];
  const until = (isEnd) => {
    let end = start + 1;
    while (end < lines.length && !isEnd(lines[end], end)) end += 1;
    return end;
  };
  const fence = FENCE.exec(first)?.[2];
  if (fence) return [code, until((line) => closes(line, fence)) + 1];
  if (HEADING.test(first)) return [heading, start + 1];
  if (RULE.test(first)) return [() => h("hr"), start + 1];
  if (QUOTE.test(first)) return [quote, until((line) => !QUOTE.test(line))];
  if (ITEM.test(first)) {
    const isSibling = (line) => ITEM.test(line) && /^ *\d/.test(line) === /^ *\d/.test(first);
    return [list, until((line) => line.trim() && !isSibling(line) && !line.startsWith("  "))];
  }
  const isTable = (at) => lines[at].includes("|") && isDivider(lines[at + 1]);
  if (isTable(start)) return [table, until((line) => !line.includes("|"))];
  return [paragraph, until((line, at) => !line.trim() || startsBlock(line) || isTable(at))];
}

function* blocksOf(lines) {
  for (let start = 0; start < lines.length; start += 1) {
    if (!lines[start].trim()) continue;
    const [draw, end] = extent(lines, start);
    yield [draw, lines.slice(start, end)];
    start = end - 1;
  }
}

function blocks(lines, depth) {
  if (depth > DEEPEST) return paragraph(lines);
  return Array.from(blocksOf(lines), ([draw, own]) => draw(own, depth));
}

const closes = (line, fence) => line.trim().startsWith(fence) && /^[`~]+$/.test(line.trim());

const paragraph = (lines) => h("p", inline(lines.join("\n")));

const quote = (lines, depth) =>
  h(
    "blockquote",
    blocks(
      lines.map((line) => line.replace(QUOTE, "")),
      depth + 1,
    ),
  );

function heading([line]) {
  const [, marks, text] = HEADING.exec(line);
  return h(`h${Math.min(6, marks.length + 2)}`, inline(text));
}

function code([first, ...lines]) {
  const [, indent, fence] = FENCE.exec(first);
  if (lines.length && closes(lines.at(-1), fence)) lines.pop();
  return h("pre", h("code", lines.map((line) => outdented(line, indent.length)).join("\n")));
}

function list(lines, depth) {
  const [, indent, marker] = ITEM.exec(lines[0]);
  const items = [];
  let width = 0;
  for (const line of lines) {
    const item = ITEM.exec(line);
    if (item && item[1].length <= indent.length + 1) items.push([line.slice((width = item[0].length))]);
    else items.at(-1).push(outdented(line, width));
  }
  const drawn = items.map((item) => h("li", blocks(item, depth + 1)));
  return /\d/.test(marker) ? h("ol", { start: parseInt(marker, 10) }, drawn) : h("ul", drawn);
}

function table([head, , ...rows]) {
  const cellsOf = (line) =>
    line
      .trim()
      .replace(/^\||(?<!\\)\|$/g, "")
      .split(/(?<!\\)\|/);
  if (cellsOf(head).length > MOST_COLUMNS) return paragraph([head, ...rows]);
  const row = (tag, line) =>
    h(
      "tr",
      cellsOf(line).map((cell) => h(tag, inline(cell.trim()))),
    );
  return h(
    "div.table",
    h(
      "table",
      h("thead", row("th", head)),
      h(
        "tbody",
        rows.map((line) => row("td", line)),
      ),
    ),
  );
}

const sources = new WeakMap();

/** Draws into `element`, keeping the blocks that have not changed, as most have not while a reply streams. */
export function markdown(text, element = h("div.prose")) {
  const earlier = [...element.children];
  const children = Array.from(blocksOf(text.split(/\r?\n/)), ([draw, lines], place) => {
    const source = lines.join("\n");
    if (sources.get(earlier[place]) === source) return earlier[place];
    const block = draw(lines, 0);
    sources.set(block, source);
    return block;
  });
  arrange(element, children);
  return element;
}
