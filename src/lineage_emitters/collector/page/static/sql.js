// SQL and differences, as text with a little colour.

import { h } from "./dom.js";

const MAX_COLOURED = 50_000;
const KEYWORDS =
  "all alter and as asc between by case cast create cross delete desc distinct drop else end except exists from " +
  "full group having in inner insert into is join left like limit matched merge not null on or order outer over " +
  "overwrite partition qualify rename replace right select set table then to union update using values view when " +
  "where with";
const TOKEN = new RegExp(
  String.raw`(--.*|/\*[^]*?(?:\*/|$)|'[^']*'?|"[^"]*"?|\b(?:${KEYWORDS.replaceAll(" ", "|")})\b)`,
  "i",
);
const TOKEN_KINDS = { "-": "comment", "/": "comment", "'": "literal", '"': "quoted" };
const LINE_KINDS = { "+": "added", "-": "removed", "@": "hunk" };

export function sql(text) {
  const parts = text.length > MAX_COLOURED ? [text] : text.split(TOKEN);
  const colour = (part, index) =>
    index % 2 ? h("span", { class: TOKEN_KINDS[part[0]] ?? "keyword" }, part) : part;
  return h("pre.sql", { tabindex: 0 }, parts.map(colour));
}

export function diff(lines) {
  const line = (text, index) => {
    const other = counterpart(lines, index);
    return h("div", { class: LINE_KINDS[text[0]] }, other === null ? text : marked(text, other));
  };
  return h("pre.diff", { tabindex: 0 }, lines.map(line));
}

/** Where one line was replaced by one line, the other of the two. */
function counterpart(lines, index) {
  const first = lines[index][0] === "-" ? index : index - 1;
  const signs = [-1, 0, 1, 2].map((step) => lines[first + step]?.[0] ?? " ").join("");
  return /^[^-]-\+[^+]$/.test(signs) ? lines[first === index ? index + 1 : first] : null;
}

function marked(text, other) {
  const [own, others] = [text, other].map((line) => line.slice(1).split(/\b/));
  const most = Math.min(own.length, others.length);
  let [head, tail] = [0, 0];
  while (head < most && own[head] === others[head]) head++;
  while (head + tail < most && own.at(-1 - tail) === others.at(-1 - tail)) tail++;
  const part = (from, to) => own.slice(from, to).join("");
  return [text[0] + part(0, head), h("mark", part(head, own.length - tail)), part(own.length - tail)];
}
