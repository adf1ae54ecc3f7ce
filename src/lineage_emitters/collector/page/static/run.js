// One run: what changed in it, its SQL, and what it read and wrote.

import { ask } from "./api.js";
import { marks } from "./dataset.js";
import { h } from "./dom.js";
import { duration, stamp, words } from "./format.js";
import {
  changeList,
  chip,
  datasetLink,
  facts,
  faint,
  gapSection,
  joined,
  outsideLink,
  rows,
  runLink,
  runTable,
  section,
  sourceLink,
  table,
  when,
} from "./parts.js";
import { sql } from "./sql.js";

export const run = {
  load: ({ id }) => ask("run", { id }),
  title: ({ run }) => `Run of ${run.job.name}`,
  draw({ run, parents, children, details, inputs, outputs, changes, tests, gaps }) {
    const labels = new Map([...inputs, ...outputs].map((each) => [each.address, each.label]));
    const listed = (title, items, draw) =>
      items.length > 0 && section(title, items.length, draw(items, title));
    return h(
      "div.sheet",
      parents.length > 0 &&
        h(
          "nav.trail",
          joined(
            parents.toReversed().map(({ id, job }) => runLink(id, job.name)),
            " › ",
          ),
          " ›",
        ),
      h("h1", run.job.name, chip(run.state)),
      run.error && h("pre.failure", run.error),
      about(run),
      listed("What changed", changes, () => changeList(changes, labels)),
      gapSection(gaps),
      h("div.pair", listed("Read", inputs, datasets), listed("Wrote", outputs, datasets)),
      run.sql && section("SQL", null, sql(run.sql)),
      listed("Tests", tests, testTable),
      listed("Runs inside it", children, runTable),
      Object.keys(details).length > 0 && section("From its host", null, hostFacts(details)),
    );
  },
};

function hostFacts(details) {
  const label = (name) => words(name).replace(/(?<=[a-z])[A-Z]/g, (letter) => ` ${letter.toLowerCase()}`);
  const text = (value) =>
    value === null || typeof value === "string" ? outsideLink(value) : JSON.stringify(value);
  return facts(Object.entries(details).map(([name, value]) => [label(name), text(value)]));
}

function about(run) {
  return facts([
    [
      run.state === "RUNNING" ? "Last heard" : "Ended",
      run.time && [`${stamp(run.time)} UTC, `, when(run.time)],
    ],
    ["Took", run.started && run.state !== "RUNNING" && duration(new Date(run.time) - new Date(run.started))],
    ["Source", sourceLink(run.source)],
    ["Attempt", run.attempt],
    ["Commit", run.commit && [h("code", run.commit), run.modified && chip("modified", "warn")]],
    ["Commit message", run.subject],
    ["Author", run.author],
    ["File", run.path],
    ["Run as", run.principal],
    ["Namespace", run.job.namespace],
    ["Run id", h("code", run.id)],
  ]);
}

function datasets(items, title) {
  return table(title, items, (each) => each.address, [
    [
      "Dataset",
      (each) => [datasetLink(each), marks(each), each.written === false && chip("not written", "warn")],
    ],
    ["Operation", (each) => each.operation?.toLowerCase()],
    ["Partition", (each) => each.partition],
    ["Rows", (each) => each.rows != null && rows(each.rows), "figure"],
  ]);
}

function testTable(tests) {
  const failedFirst = tests.toSorted((one, other) => one.success - other.success);
  return table("tests", failedFirst, (test) => `${test.name} ${test.column}`, [
    ["Result", (test) => (test.success ? chip("passed", "good") : chip("FAIL")), "tight"],
    ["Test", (test) => test.name],
    ["Dataset", (test) => test.dataset && datasetLink(test.dataset)],
    ["Column", (test) => test.column && faint(test.column)],
  ]);
}
