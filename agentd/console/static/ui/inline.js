// Markdown within a line. Every repetition is bounded, so that hostile text cannot stall the page.

import { h } from "./dom.js";

const DEEPEST = 4;
const LONGEST = 20_000; // characters of a paragraph that are searched for marks
const MARKS = new RegExp(
  [
    /\\(?<escaped>[\\`*_[\]()#|~<>!-])/,
    /(?<!`)(?<ticks>`{1,3})(?!`)(?<code>.{1,500}?)(?<!`)\k<ticks>(?!`)/,
    /\*\*(?<strong>\S.{0,500}?)(?<=\S)\*\*(?!\*)/,
    /~~(?<struck>\S.{0,500}?)~~/,
    /(?<![\w*])(?<mark>[*_])(?<em>[^\s*_].{0,300}?)(?<=\S)\k<mark>(?![\w*])/,
    /!?\[(?<label>[^[\]\n]{0,300})\]\((?<href>[^\s()]{1,2000})\)/,
    /(?<url>https?:\/\/[^\s<>()`]{0,2000}[^\s<>()`.,;:!?'"*])/,
  ]
    .map((pattern) => pattern.source)
    .join("|"),
  "g",
);

/** Only the web is linked to, and with its host in sight. An image is a link too: nothing is fetched. */
function link(href, label) {
  const url = /^https?:\/\//i.test(href) && URL.canParse(href) && new URL(href);
  if (!url) return label === href ? href : `${label} (${href})`;
  const anchor = h(
    "a",
    { href: url.href, title: url.href, target: "_blank", rel: "noopener noreferrer" },
    label,
  );
  const saysWhere = label === href && href.startsWith(`${url.origin}${url.pathname === "/" ? "" : "/"}`);
  return saysWhere && !url.username ? anchor : [anchor, h("span.link-host", ` (${url.host})`)];
}

function marked({ escaped, code, strong, struck, em, label, href, url }, depth) {
  if (escaped) return escaped;
  if (code) return h("code", code);
  if (strong) return h("strong", inline(strong, depth + 1));
  if (struck) return h("del", inline(struck, depth + 1));
  if (em) return h("em", inline(em, depth + 1));
  return link(href ?? url, label || href || url);
}

export function inline(text, depth = 0) {
  if (depth > DEEPEST) return [text];
  const pieces = [];
  let end = 0;
  for (const match of text.slice(0, LONGEST).matchAll(MARKS)) {
    pieces.push(text.slice(end, match.index), marked(match.groups, depth));
    end = match.index + match[0].length;
  }
  return [...pieces, text.slice(end)];
}
