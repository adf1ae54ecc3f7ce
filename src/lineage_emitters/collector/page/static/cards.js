// A node of the graph, with its columns. Heights here must agree with graph.css.

import { changed, here, link } from "./address.js";
import { h, redraw } from "./dom.js";
import { ago, compact, count, number, words } from "./format.js";
import { WIDTH } from "./placing.js";
import { joined, runLink, stateWord, tone } from "./parts.js";

export const [HEAD, ROW] = [60, 22];
const PAGE = 12;
const choices = new Map(); // By address: whether its columns are open, their filter and their page.

/** What a node shows, and so how high it is. `wanted` are the columns that lit edges end at. */
export function plan(node, wanted, isOpenAtFirst) {
  const { isOpen = isOpenAtFirst, filter = "", page = 0 } = choices.get(node.address) ?? {};
  const lit = new Set([...(Array.isArray(node.lit) ? node.lit : []), ...wanted]);
  const types = new Map((node.schema ?? []).map(({ name, type }) => [name, type]));
  const names = [...new Set([...types.keys(), ...lit])];
  const matching = isOpen ? names.filter((name) => name.toLowerCase().includes(filter.toLowerCase())) : [];
  const pages = Math.ceil(matching.length / PAGE);
  const start = PAGE * Math.min(page, pages - 1);
  const picked = new Set([...matching.slice(start, start + PAGE), ...[...lit].slice(0, PAGE)]);
  const shown = names.filter((name) => picked.has(name));
  const hasFilter = isOpen && names.length > PAGE;
  const bands = [node.violations, node.changes, node.gaps].filter((each) => each?.length).length;
  const top = HEAD + ROW * (bands + hasFilter);
  const height = top + ROW * (shown.length + (names.length > 0)) + 2;
  /** How far down a column's lines meet the node. Those of hidden columns meet its last row. */
  const port = (name) =>
    (name == null ? HEAD / 2 : top + ROW * ((shown.indexOf(name) + 1 || shown.length + 1) - 0.5)) + 1;
  return { node, isOpen, filter, start, pages, matching, names, types, lit, shown, hasFilter, height, port };
}

export function card(layout, box, { dataset, column }, touch) {
  const { node } = layout;
  const choose = (changes) => {
    choices.set(node.address, { ...choices.get(node.address), ...changes });
    redraw();
  };
  const isSubject = node.address === dataset.address;
  const centre = (name) =>
    changed({ dataset: node.address, column: name, expand: isSubject ? here().expand : null });
  const row = (name) => {
    const isAsked = isSubject && name === column;
    const title = joined([name, layout.types.get(name)], ": ").join("");
    return h(
      "a.row",
      {
        key: name,
        href: centre(isAsked ? null : name),
        title,
        class: [layout.lit.has(name) && "lit", isAsked && "asked"],
      },
      h("span", name),
      h("small", layout.types.get(name)?.toLowerCase()),
    );
  };
  return h(
    "div.node",
    {
      key: node.address,
      role: "group",
      "aria-label": node.label,
      class: [
        isSubject && "subject-node",
        node.declared && "declared",
        node.dropped && "dropped",
        column && (node.lit == null ? "dim" : node.lit === "all" ? "whole" : "on-path"),
      ],
      style: { left: `${box.x}px`, top: `${box.y}px`, width: `${WIDTH}px`, height: `${layout.height}px` },
      onclick: () => touch(node.address),
      onfocusin: () => touch(node.address),
      onpointerenter: () => stressWires(node.address),
      onpointerleave: () => stressWires(null),
    },
    h(
      "div.head",
      h("a.title", { href: centre(null), title: node.address }, titleOf(node)),
      h("div.last", lastWrite(node)),
    ),
    node.violations?.length > 0 && violationBand(node),
    node.changes?.length > 0 && changeBand(node),
    node.gaps?.length > 0 && gapBand(node),
    layout.hasFilter && filterRow(layout, choose),
    layout.shown.map(row),
    layout.names.length > 0 && footer(layout, choose),
    more(node, "up"),
    more(node, "down"),
  );
}

function stressWires(address) {
  for (const wire of document.querySelectorAll(".wire")) {
    wire.classList.toggle("near", wire.dataset.from === address || wire.dataset.to === address);
  }
}

/** Its last part stands out, since that is what tells it from others. */
function titleOf({ label }) {
  const cut = label.slice(0, -1).lastIndexOf(label.includes("/") ? "/" : ".") + 1;
  return [h("small", label.slice(0, cut)), h("b", label.slice(cut))];
}

function kinds(all) {
  return [...new Set(all)].map(words).join(", ");
}

function violationBand({ address, violations }) {
  const [href, title] = [link("why", { dataset: address }), violations.map((each) => each.message).join("\n")];
  return h("a.changed.band.bad", { href, title, key: "rules" }, `Violates: ${kinds(violations.map(({ rule }) => rule))}`);
}

function changeBand({ address, changes }) {
  const [href, text] = [link("why", { dataset: address }), `Changed: ${kinds(changes)}`];
  return h("a.changed.band", { href, title: text, class: changes.map(tone).includes("bad") && "bad" }, text);
}

function gapBand({ address, gaps }) {
  const [href, title] = [link("why", { dataset: address }), gaps.map(({ message }) => message).join("\n")];
  return h("a.gap.band", { href, title }, `Gap: ${kinds(gaps.map(({ kind }) => kind))}`);
}

function lastWrite({ kind, run, declared, dropped }) {
  const parts = [dropped && "dropped", declared && "declared", kind !== "table" && kind];
  if (!run) return joined(parts.some(Boolean) ? parts : ["no write seen"]);
  const rows =
    run.rows != null && (run.rows < 100_000 ? count(run.rows, "row") : `${compact(run.rows)} rows`);
  const text = joined([run.state !== "COMPLETE" && stateWord(run.state), ago(run.time), rows, ...parts]);
  return [h("i.dot", { class: tone(run.state) }), runLink(run.id, h("span", { title: run.job.name }, text))];
}

function filterRow({ node, filter }, choose) {
  const oninput = (event) => choose({ filter: event.target.value, page: 0 });
  const label = `Filter the columns of ${node.label}`;
  return h("input.row", {
    value: filter,
    oninput,
    placeholder: "Filter columns",
    "aria-label": label,
    spellcheck: "false",
  });
}

function footer({ isOpen, names, shown, lit, matching, start, pages, hasFilter }, choose) {
  const hidden = [...lit].filter((name) => !shown.includes(name)).length;
  const text = `${isOpen ? "▾" : "▸"} ${hidden ? `${number(hidden)} more lit` : count(names.length, "column")}`;
  const turn = (step, sign, label) =>
    h(
      "button",
      { "aria-label": label, onclick: () => choose({ page: (start / PAGE + step + pages) % pages }) },
      sign,
    );
  const toggle = {
    onclick: () => choose({ isOpen: !isOpen }),
    "aria-expanded": String(isOpen),
    class: hidden > 0 && "lit",
  };
  const range = `${start + 1}–${Math.min(start + PAGE, matching.length)}`;
  return h(
    "div.foot",
    h("button.toggle", toggle, text),
    hasFilter && pages > 1 && [turn(-1, "‹", "Earlier columns"), range, turn(1, "›", "Later columns")],
    hasFilter && pages === 0 && "no match",
  );
}

function more(node, side) {
  const total = node[`more_${side}`];
  const href = changed({ expand: [...here().expand, node.address] });
  const label = `${number(total)} more ${side}stream of ${node.label}`;
  const isAside = side === "up" ? node.depth > 0 : node.depth < 0; // It leads off the subject's lineage.
  const text = side === "up" ? `‹ +${compact(total)} more` : `+${compact(total)} more ›`;
  return (
    total > 0 &&
    h(`a.${side}.expand`, { href, title: label, "aria-label": label, class: isAside && "aside" }, text)
  );
}
