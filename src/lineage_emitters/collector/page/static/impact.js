// What breaks: all that is downstream, the nearest deadline first.

import { changed, go } from "./address.js";
import { ask } from "./api.js";
import { datasetHead, datasetTitle, marks, reach } from "./dataset.js";
import { h } from "./dom.js";
import { count, stamp } from "./format.js";
import { datasetLink, field, gapSection, outsideLink, section, sourceLink, table, when } from "./parts.js";

export const impact = {
  load: ({ dataset, column, at, since }) => ask("impact", { dataset, column, at, since }),
  title: datasetTitle,
  draw: (answer, place) => [
    datasetHead(answer.dataset, place),
    h(
      "div.sheet",
      h(
        "div.filters",
        h("p.lead", summary(answer)),
        field("Only what read it since", place.since, "2h ago", (since) => go(changed({ since }))),
      ),
      gapSection(answer.gaps),
      affected("Dashboards, models and other readers", answer.consumers, place),
      affected("Datasets", answer.datasets, place),
    ),
  ],
};

function summary({ datasets, consumers, since, gaps }) {
  const limit = since ? ` since ${stamp(since)} UTC` : "";
  if (datasets.length + consumers.length === 0) {
    return `Nothing is known to ${since ? "have read" : "depend on"} it${limit}${gaps.length ? ", but there are gaps" : ""}.`;
  }
  const parts = [
    datasets.length && count(datasets.length, "dataset"),
    consumers.length && count(consumers.length, "reader"),
  ];
  return `It ${since ? "has reached" : "reaches"} ${parts.filter(Boolean).join(" and ")}${limit}.`;
}

function affected(title, items, { column }) {
  const deadline = (time) =>
    time && h("span", { class: new Date(time) < Date.now() && "error-text" }, when(time));
  const list = table(title, items, (each) => each.address, [
    ["Steps", (each) => String(each.depth), "figure"],
    [
      "Name",
      (each) => [datasetLink(each, "impact"), marks(each), each.url && h("div.faint", outsideLink(each.url))],
    ],
    ["Through", (each) => column && reach(each, "impact")],
    ["Owners", (each) => each.owners?.join(", ")],
    ["Job", (each) => (each.job || each.source) && [each.job, h("div.faint", sourceLink(each.source))]],
    ["Last read", (each) => when(each.read), "tight"],
    ["Deadline", (each) => deadline(each.deadline), "tight"],
  ]);
  return items.length > 0 && section(title, items.length, list);
}
