// What several views show in the same way.

import { link } from "./address.js";
import { h, redraw } from "./dom.js";
import { ago, count, number, stamp, words } from "./format.js";
import { diff } from "./sql.js";

const PAGE = 50;
const TONES = {
  bad: ["silent", "never_seen", "FAIL", "ABORT", "failed_test", "partial_write", "failed_run", "dropped"],
  warn: ["late", "rows", "schema", "not_written", "script", "job"],
  good: ["healthy", "COMPLETE"],
  note: ["RUNNING", "sql", "code", "routine", "lineage"],
};
const STATES = { COMPLETE: "complete", FAIL: "failed", ABORT: "aborted", RUNNING: "running" };
const pages = new Map();
addEventListener("hashchange", () => pages.clear());

export const tone = (kind) => Object.keys(TONES).find((name) => TONES[name].includes(kind)) ?? "plain";
export const stateWord = (state) => STATES[state] ?? words(state ?? "unknown");
export const chip = (kind, shade = tone(kind)) => h("span.chip", { class: shade }, stateWord(kind));
export const empty = (...text) => h("p.empty", text);
export const faint = (...text) => h("span.faint", text);
export const runLink = (id, text) => h("a", { href: link("run", { id }) }, text);
export const sourceLink = (name) => name && h("a", { href: link("source", { name }) }, name);
export const rows = (value) => (value == null ? faint("–") : number(value));

export function joined(parts, separator = " · ") {
  return parts.filter(Boolean).flatMap((part, index) => (index ? [separator, part] : [part]));
}

/** A message, in which backticks mark a command. */
export function prose(text) {
  return (text ?? "").split(/`([^`]+)`/).map((part, index) => (index % 2 ? h("code", part) : part));
}

export function when(time) {
  return time && h("time", { datetime: time, title: `${stamp(time)} UTC` }, ago(time));
}

export function exactly(time) {
  return time && h("time", { datetime: time, title: `UTC; ${ago(time)}` }, stamp(time));
}

export function datasetLink(dataset, view = "graph", parameters = {}) {
  const href = link(view, { dataset: dataset.address, ...parameters });
  return h("a.name", { href, title: dataset.address }, dataset.label ?? dataset.name);
}

/** A link only if it is http(s): any other scheme stays text. */
export function outsideLink(url) {
  if (!/^https?:\/\//i.test(url ?? "")) return url;
  return h("a", { href: url, target: "_blank", rel: "noopener noreferrer" }, url);
}

export function commit({ commit: id, modified }) {
  return (
    id && h("span", h("code", { title: id }, id.slice(0, 8)), modified && [" ", chip("modified", "warn")])
  );
}

export function section(title, total, ...content) {
  return h("section", { key: title }, h("h2", title, total ? faint(number(total)) : null), content);
}

export function facts(pairs) {
  const known = pairs.filter(([, value]) => value != null && value !== "" && value !== false);
  return h(
    "dl.facts",
    known.map(([name, value]) => h("div", h("dt", name), h("dd", value))),
  );
}

/** The first of `items`, and a button for more: a list of thousands costs no more to draw than a short one. */
export function paged(name, items, draw, size = PAGE) {
  const shown = pages.get(name) ?? size;
  const onclick = () => {
    pages.set(name, shown + 4 * size);
    redraw();
  };
  const left = items.length - shown;
  return [
    draw(items.slice(0, shown)),
    left > 0 && h("button.more", { onclick }, `Show more (${number(left)} left)`),
  ];
}

/** `columns` are `[heading, item => cell, class]`. One that no item fills is left out. */
export function table(name, items, keyOf, columns) {
  return paged(name, items, (shown) => {
    const cells = shown.map((item) => columns.map(([, cell]) => cell(item)));
    const isUsed = columns.map((_, at) => cells.some((row) => [row[at]].flat().some(Boolean)));
    const used = (each) => each.filter((_, at) => isUsed[at]);
    const head = used(columns.map(([heading, , style]) => h("th", { scope: "col", class: style }, heading)));
    const row = (item, index) =>
      h(
        "tr",
        { key: keyOf(item) },
        used(cells[index].map((cell, at) => h("td", { class: columns[at][2] }, cell))),
      );
    return h("div.table", h("table", h("thead", h("tr", head)), h("tbody", shown.map(row))));
  });
}

export function changeChip({ kind, minor }) {
  return chip(kind, minor ? "plain" : tone(kind));
}

export function changeList(changes, labels = new Map()) {
  const item = (change, index) =>
    h(
      "li.change",
      {
        class: change.minor ? "plain" : tone(change.kind),
        key: `${change.kind} ${change.run} ${change.dataset?.address}`,
      },
      h(
        "div.headline",
        changeChip(change),
        change.dataset &&
          datasetLink(
            { ...change.dataset, label: labels.get(change.dataset.address) ?? change.dataset.label },
            "history",
          ),
        h("span.message", change.message),
      ),
      h(
        "div.byline",
        joined([
          change.run && runLink(change.run, change.job ?? "its run"),
          commit(change),
          change.subject && `“${change.subject}”`,
          change.author,
          when(change.time),
          change.runs_ago > 0 && `${count(change.runs_ago, "run")} before the last`,
        ]),
      ),
      change.diff?.length > 0 &&
        h("details", { open: index < 3 && !change.minor }, h("summary", "Difference"), diff(change.diff)),
    );
  return paged("changes", changes, (shown) => h("ol.changes", shown.map(item)), 20);
}

export function gapList(gaps) {
  const item = (gap) =>
    h(
      "li",
      chip(gap.kind, "warn"),
      h(
        "span",
        joined([gap.dataset && datasetLink(gap.dataset), sourceLink(gap.source), prose(gap.message)]),
      ),
    );
  return paged("gaps", gaps, (shown) => h("ul.gaps", shown.map(item)), 8);
}

export function gapSection(gaps) {
  return gaps.length > 0 && section("Gaps in this answer", gaps.length, gapList(gaps));
}

export function runTable(runs) {
  return table("runs", runs, (run) => run.id, [
    ["Time (UTC)", (run) => runLink(run.id, exactly(run.time)), "tight"],
    ["State", (run) => chip(run.state), "tight"],
    ["Job", (run) => [runLink(run.id, run.job.name), run.error && h("div.error-text", run.error)]],
    ["Attempt", (run) => run.attempt > 1 && run.attempt, "figure"],
    ["Commit", commit, "tight"],
    ["Author", (run) => run.author],
  ]);
}

/** A field whose text goes into the address on Enter. */
export function field(label, value, example, onvalue) {
  const onsubmit = (event) => {
    event.preventDefault();
    onvalue(event.currentTarget.querySelector("input").value.trim());
  };
  const input = h("input", {
    value: value ?? "",
    placeholder: `e.g. ${example}`,
    spellcheck: "false",
    autocomplete: "off",
  });
  return h("form.field", { onsubmit }, h("label", label, input), h("button", "Apply"));
}
