import { h } from "./dom.js";
import { exact } from "./exact.js";

const KINDS = { "+": "added", "-": "removed", "@": "hunk", "\\": "hunk" };

const linesOf = (text) => (text ? text.replace(/\n$/, "").split("\n") : []);

/** A unified diff, whole. */
export function diffView(diff) {
  const lines = linesOf(diff);
  const headers = lines[0]?.startsWith("--- ") && lines[1]?.startsWith("+++ ") ? 2 : 0;
  const kindOf = (line, place) => (place < headers ? "hunk" : KINDS[line[0]]);
  return h(
    "pre.diff.exact",
    lines.map((line, n) => h("span", { "data-line": kindOf(line, n) }, exact(line))),
  );
}

/** What a call that nobody had to approve changed, as far as its arguments say. */
export function diffOfCall({ name, args }) {
  if (name !== "edit_file" && name !== "write_file") return null;
  const [before, after] = name === "edit_file" ? [args.old_string, args.new_string] : ["", args.content];
  if (typeof before !== "string" || typeof after !== "string") return null;
  const [old, fresh] = [linesOf(before), linesOf(after)];
  const shortest = Math.min(old.length, fresh.length);
  let [head, tail] = [0, 0];
  while (head < shortest && old[head] === fresh[head]) head += 1;
  while (tail < shortest - head && old.at(-1 - tail) === fresh.at(-1 - tail)) tail += 1;
  const marked = (mark, lines) => lines.map((line) => `${mark}${line}\n`).join("");
  return (
    marked(" ", old.slice(0, head)) +
    marked("-", old.slice(head, old.length - tail)) +
    marked("+", fresh.slice(head, fresh.length - tail)) +
    marked(" ", old.slice(old.length - tail))
  );
}

export function diffStat(diff) {
  const lines = linesOf(diff.replace(/^--- .*\n\+\+\+ .*\n/, ""));
  const [added, removed] = ["+", "-"].map((mark) => lines.filter((line) => line[0] === mark).length);
  return h("span.diff-stat", added > 0 && h("ins", `+${added}`), removed > 0 && h("del", `−${removed}`));
}
