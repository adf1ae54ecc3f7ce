// The search box, and the view of all that a search finds.

import { go, here, link } from "./address.js";
import { Refusal, ask } from "./api.js";
import { h, redraw } from "./dom.js";
import { count, number } from "./format.js";
import { chip, datasetLink, empty, faint, joined, table } from "./parts.js";

const [SUGGESTED, LISTED] = [10, 500];
const PAUSE_MS = 100;
const box = { isOpen: false, options: [], note: null, chosen: 0, text: null };
let timer;

export const search = {
  load: ({ q, at }) => ask("search", { q, at, limit: LISTED }),
  title: (_, { q }) => `Search: ${q ?? ""}`,
  draw: ({ datasets, total }, { q }) =>
    h(
      "div.sheet",
      h("h1", count(total, "dataset"), q && ` for “${q}”`),
      total > datasets.length &&
        h("p.faint", `The first ${number(datasets.length)} are listed. Type more of the name.`),
      datasets.length === 0
        ? empty("No dataset has that in its name.")
        : table("found", datasets, (each) => each.address, [
            ["Dataset", (each) => datasetLink(each)],
            [
              "Columns",
              (each) =>
                joined(
                  each.columns.map((column) => columnLink(each, column)),
                  ", ",
                ),
            ],
            ["Kind", (each) => chip(each.kind, "plain"), "tight"],
            ["Address", (each) => faint(each.address)],
            ["Owners", (each) => each.owners?.join(", ")],
          ]),
    ),
};

function columnLink(dataset, column) {
  return h("a", { href: link("graph", { dataset: dataset.address, column }) }, column);
}

export function searchBox() {
  const option = ({ href, label, detail }, index) =>
    h(
      "a",
      {
        href,
        id: `found-${index}`,
        role: "option",
        tabindex: -1,
        "aria-selected": String(index === box.chosen),
      },
      h("span.name", label),
      faint(detail),
    );
  return h(
    "div.search",
    { role: "search" },
    h("input", {
      id: "search",
      placeholder: "Find a table, or table.column",
      role: "combobox",
      autocomplete: "off",
      spellcheck: "false",
      "aria-label": "Find a dataset",
      "aria-controls": "found",
      "aria-expanded": String(box.isOpen),
      "aria-activedescendant": box.isOpen && `found-${box.chosen}`,
      oninput: suggestSoon,
      onfocus: suggestSoon,
      onblur: close,
      onkeydown,
    }),
    h("kbd", "/"),
    box.isOpen &&
      h(
        "div.popup",
        { id: "found", role: "listbox", onmousedown: (event) => event.preventDefault(), onclick: leave },
        box.options.map(option),
        box.note && empty(box.note),
      ),
  );
}

function input() {
  return document.getElementById("search");
}

function suggestSoon() {
  clearTimeout(timer);
  timer = setTimeout(suggest, PAUSE_MS);
}

async function suggest() {
  const text = input().value;
  let [options, note] = [[], null];
  try {
    const { datasets, total } = await ask("search", { q: text.trim(), at: here().at, limit: SUGGESTED });
    options = datasets.flatMap(optionsOf).slice(0, 2 * SUGGESTED);
    if (total > datasets.length)
      options.push({ href: link("search", { q: text }), label: `All ${number(total)} …` });
    if (total === 0) note = "No dataset has that in its name.";
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    note = `The search failed: ${error.message}.`;
  }
  if (document.activeElement !== input() || input().value !== text) return;
  Object.assign(box, {
    isOpen: true,
    options,
    note,
    chosen: text === box.text && box.isOpen ? box.chosen : 0,
    text,
  });
  redraw();
}

function optionsOf({ address, label, columns }) {
  return (columns.length ? columns : [null]).map((column) => ({
    href: link("graph", { dataset: address, column }),
    label: column ? `${label}.${column}` : label,
    detail: address,
  }));
}

async function onkeydown(event) {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (step && box.options.length) {
    event.preventDefault();
    box.chosen = (box.chosen + step + box.options.length) % box.options.length;
    redraw();
    document.getElementById(`found-${box.chosen}`)?.scrollIntoView({ block: "nearest" });
  } else if (event.key === "Escape") {
    input().blur();
  } else if (event.key === "Enter") {
    if (!box.isOpen || box.text !== input().value) await suggest(); // Typed faster than it was answered.
    if (!box.isOpen || box.text !== input().value || !box.options[box.chosen]) return;
    go(box.options[box.chosen].href);
    leave();
  }
}

function leave() {
  input().value = "";
  setTimeout(() => document.activeElement === input() && input().blur()); // Once a clicked link is followed.
}

function close() {
  clearTimeout(timer);
  box.isOpen = false;
  setTimeout(redraw); // A blur can come in the middle of drawing.
}

addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.ctrlKey || event.metaKey || event.target.matches("input") || !input())
    return;
  event.preventDefault();
  input().focus();
  input().select();
});
