// What the four views of a dataset have in common: its name, and the tabs.

import { changed, link } from "./address.js";
import { h } from "./dom.js";
import { chip, joined, outsideLink } from "./parts.js";

const TABS = { graph: "Graph", why: "Why", impact: "Impact", history: "History" };
const VIA = { value: "its values", key: "a key, so every row", table: "table level only" };
const MAX_COLUMNS = 8;

export function datasetTitle({ dataset }, { view, column }) {
  return `${TABS[view]}: ${dataset.label}${column ? `.${column}` : ""}`;
}

export function datasetHead(dataset, { view, column }) {
  const tab = ([name, text]) =>
    h(
      "a",
      { href: link(name, { dataset: dataset.address, column }), "aria-current": name === view && "page" },
      text,
    );
  const clear = { href: changed({ column: null }), title: "Ask about the whole dataset" };
  return h(
    "div.subject",
    h(
      "div",
      h(
        "h1",
        dataset.label,
        column &&
          view !== "history" &&
          h("a.column", clear, column, h("span", { "aria-hidden": "true" }, " ×")),
        marks(dataset),
      ),
      h(
        "p.faint",
        joined([
          h("span.address", dataset.address),
          dataset.names?.length > 0 && `also ${dataset.names.join(", ")}`,
          dataset.owners?.length > 0 && `owned by ${dataset.owners.join(", ")}`,
          outsideLink(dataset.url),
        ]),
      ),
    ),
    h("nav.tabs", { "aria-label": "Questions" }, Object.entries(TABS).map(tab)),
  );
}

export function marks({ kind, declared, dropped }) {
  return [
    kind && kind !== "table" && chip(kind, "plain"),
    declared && chip("declared"),
    dropped && chip("dropped", "bad"),
  ];
}

/** How a dataset on a column's walk is reached. */
export function reach({ address, columns, via }, view) {
  const named = (columns ?? []).slice(0, MAX_COLUMNS);
  const links = named.map((column) =>
    h("a.code", { href: link(view, { dataset: address, column }) }, column),
  );
  const more = columns?.length > named.length && `${columns.length - named.length} more`;
  return [
    joined([...links, more], ", "),
    h("div", { class: via === "table" ? "warn-text" : "faint" }, VIA[via]),
  ];
}
