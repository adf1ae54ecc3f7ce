// Every write of a dataset, on a timeline and in a table.

import { changed, go, link } from "./address.js";
import { ask } from "./api.js";
import { datasetHead, datasetTitle } from "./dataset.js";
import { h } from "./dom.js";
import { count, number } from "./format.js";
import {
  changeChip,
  changeList,
  chip,
  commit,
  empty,
  exactly,
  faint,
  field,
  gapSection,
  joined,
  rows,
  runLink,
  section,
  table,
} from "./parts.js";
import { timeline } from "./timeline.js";

const [FIRST, MOST] = [200, 1000];

export const history = {
  load: ({ dataset, at, partition, limit = FIRST }) => ask("history", { dataset, at, partition, limit }),
  title: (answer, place) => datasetTitle(answer, { ...place, column: null }),
  draw: ({ dataset, writes, schema, schema_changes: alterations, more, gaps }, place) => [
    datasetHead(dataset, place),
    h(
      "div.sheet",
      h(
        "div.filters",
        h("p.lead", summary(writes, more)),
        field("Partition", place.partition, "day=2026-03-01", (partition) => go(changed({ partition }))),
      ),
      writes.length > 0 && timeline(writes, alterations),
      gapSection(gaps),
      writes.length > 0 &&
        section("Writes", null, writeTable(writes, dataset), more && earlier(writes, place)),
      alterations.length > 0 && section("Schema changes", alterations.length, changeList(alterations)),
      section(
        "Columns",
        schema?.length,
        schema?.length ? columns(schema, dataset) : empty("No schema was reported."),
      ),
    ),
  ],
};

function summary(writes, more) {
  if (writes.length === 0) return "No write is known.";
  const failed = writes.filter(({ state }) => state === "FAIL" || state === "ABORT").length;
  return `${more ? "The latest " : ""}${count(writes.length, "run")}${failed ? `, of which ${number(failed)} failed` : ""}.`;
}

function earlier(writes, { limit }) {
  return h(
    "p.actions",
    limit !== String(MOST) && h("a.button", { href: changed({ limit: MOST }) }, `Load up to ${number(MOST)}`),
    h("a.button", { href: changed({ at: writes.at(-1).time }) }, "Go back to earlier writes"),
  );
}

function writeTable(writes, dataset) {
  const job = (write) => [
    runLink(write.id, write.job.name),
    h(
      "div.faint",
      joined([
        write.operation?.toLowerCase(),
        write.attempt > 1 && `attempt ${write.attempt}`,
        write.written === false && "wrote nothing",
        write.dataset && write.dataset.address !== dataset.address && `as ${write.dataset.name}`,
      ]),
    ),
    write.error && h("div.error-text", write.error),
    write.changes?.map((change) => h("div.finding", changeChip(change), change.message)),
  ];
  const then = ({ time }) =>
    h("a", { href: link("why", { dataset: dataset.address, at: time }) }, "Why, then");
  return table("writes", writes, (write) => `${write.id} ${write.partition}`, [
    ["Time (UTC)", (write) => runLink(write.id, exactly(write.time)), "tight"],
    ["State", (write) => chip(write.state), "tight"],
    ["Run", job],
    ["Partition", ({ partition }) => partition && h("a.code", { href: changed({ partition }) }, partition)],
    ["Rows", (write) => rows(write.rows), "figure"],
    ["Code", (write) => write.commit && [commit(write), h("div.faint", write.author)]],
    ["", then, "tight"],
  ]);
}

function columns(schema, { address }) {
  return table("columns", schema, ({ name }) => name, [
    ["Name", ({ name }) => h("a.code", { href: link("graph", { dataset: address, column: name }) }, name)],
    ["Type", ({ type }) => type && faint(type)],
  ]);
}
