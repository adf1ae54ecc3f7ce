// Why is this wrong: what changed upstream, and the run that last wrote each dataset.

import { ask } from "./api.js";
import { checks } from "./checks.js";
import { datasetHead, datasetTitle, marks, reach } from "./dataset.js";
import { h } from "./dom.js";
import {
  changeList,
  chip,
  commit,
  datasetLink,
  empty,
  faint,
  gapSection,
  joined,
  rows,
  runLink,
  section,
  table,
  when,
} from "./parts.js";

export const why = {
  async load({ dataset, column, at }) {
    const answer = await ask("why", { dataset, column, at });
    return { ...answer, checked: !at && (await ask("violations", { address: answer.dataset.address })) };
  },
  title: datasetTitle,
  draw({ dataset, changes, datasets, gaps, checked }, place) {
    const path = [{ ...dataset, depth: 0 }, ...datasets];
    const labels = new Map(path.map((each) => [each.address, each.label]));
    return [
      datasetHead(dataset, place),
      h(
        "div.sheet",
        checked && checks({ ...checked, failed_tests: [], errors: [] }),
        section(
          "What changed",
          changes.filter((each) => !each.minor).length,
          changes.length
            ? changeList(changes, labels)
            : empty("Nothing that was reported differs from earlier runs."),
        ),
        gapSection(gaps),
        section("Last writes, here and upstream", path.length, writes(path, place)),
      ),
    ];
  },
};

function writes(path, { column }) {
  const run = (draw) => (each) => each.run && draw(each.run);
  const job = ({ id, job, state, attempt, partition }) => [
    runLink(id, job.name),
    state !== "COMPLETE" && chip(state),
    h("div.faint", joined([attempt > 1 && `attempt ${attempt}`, partition])),
  ];
  return table("writes", path, (each) => each.address, [
    ["Steps", (each) => String(Math.abs(each.depth)), "figure"],
    ["Dataset", (each) => [datasetLink(each, "why"), marks(each)]],
    ["Through", (each) => column && each.depth !== 0 && reach(each, "why")],
    ["Written by", (each) => (each.run ? job(each.run) : faint("no run that we know of"))],
    ["When", run(({ time }) => when(time)), "tight"],
    ["Rows", run((write) => rows(write.rows)), "figure"],
    ["Code", run((write) => write.commit && [commit(write), h("div.faint", write.author)])],
    ["Run as", run(({ principal }) => principal)],
  ]);
}
