// Sources and their health; and one source with its runs.

import { amend, changed, link } from "./address.js";
import { Refusal, ask } from "./api.js";
import { checks } from "./checks.js";
import { h } from "./dom.js";
import { count, number, words } from "./format.js";
import {
  chip,
  datasetLink,
  empty,
  facts,
  faint,
  prose,
  runTable,
  section,
  sourceLink,
  table,
  tone,
  when,
} from "./parts.js";

const STATES = ["silent", "never_seen", "late", "unverifiable", "pending", "healthy", "paused"];
const [RECENT, RUNS] = [12, 200];

export const home = {
  local: ["q", "state"],
  async load({ at }) {
    const [status, recent, checked] = await Promise.all([
      ask("status"),
      ask("search", { at, limit: RECENT }),
      ask("violations"),
    ]);
    return { status, recent, checked };
  },
  title: () => "Sources",
  draw: ({ status, recent, checked }, place) =>
    h(
      "div.sheet.home",
      h(
        "div",
        verdict(status, checked, place),
        checks(checked),
        status.sources.length > 0 && sources(status, place),
      ),
      h("aside", section("Recently written", null, datasets(recent))),
    ),
};

export const source = {
  async load({ name, at }) {
    const [status, { runs }] = await Promise.all([
      ask("status"),
      ask("runs", { source: name, at, limit: RUNS }),
    ]);
    const found = status.sources.find((each) => each.name === name);
    if (!name || (!found && runs.length === 0))
      throw new Refusal(404, { error: `no source is named “${name ?? ""}”` });
    return { found, runs };
  },
  title: (_, { name }) => name,
  draw: ({ found, runs }, { name }) =>
    h(
      "div.sheet",
      h("h1", name, found && chip(found.state)),
      found && [
        account(found),
        facts([
          ["Schedule", found.schedule],
          ["Last seen", when(found.last_seen)],
          ["Due", when(found.due)],
          ["Owner", found.owner],
        ]),
      ],
      section("Latest runs", null, runs.length ? runTable(runs) : empty("No run of it has arrived.")),
    ),
};

function verdict({ ok, sources, coverage, problems }, { violations, rules, datasets }, { at }) {
  const failing = sources.filter((each) => tone(each.state) === "bad").length;
  let [shade, headline] = ["good", "Nothing is overdue"];
  if (failing)
    [shade, headline] = ["bad", `${count(failing, "source")} ${failing === 1 ? "is" : "are"} not reporting`];
  else if (violations.length) [shade, headline] = ["bad", `${count(violations.length, "violation")} of the rules`];
  else if (!ok) [shade, headline] = ["warn", "Some lineage is missing or behind"];
  else if (!coverage.expected) [shade, headline] = ["plain", "No source is being watched"];
  else if (sources.some((each) => each.state === "late"))
    [shade, headline] = ["warn", "Late, but within the grace"];
  return h(
    "div.verdict",
    { class: shade },
    h("h1", headline),
    h(
      "p",
      coverage.expected
        ? `${number(coverage.emitting)} of ${count(coverage.expected, "expected source")} emitting.`
        : [
            "Declare them in lineage.toml, so that silence shows: ",
            h("code", "lineage-emitters sources discover"),
          ],
      rules > 0 && ` ${count(rules, "rule")} on ${count(datasets, "dataset")}.`,
      at && " Health and rules are always judged as of now.",
    ),
    problems.length > 0 &&
      h(
        "ul",
        problems.map((problem) => h("li", prose(problem))),
      ),
  );
}

function sources(status, { q = "", state }) {
  const isIn = (each, group) =>
    !group || (group === "findings" ? each.findings.length : each.state === group);
  const matching = status.sources.filter((each) =>
    `${each.name} ${each.owner ?? ""}`.toLowerCase().includes(q.trim().toLowerCase()),
  );
  const filter = (group) => {
    const size = matching.filter((each) => isIn(each, group)).length;
    const properties = {
      key: group,
      href: changed({ state: group }),
      "aria-current": group === state && "true",
    };
    const name = { undefined: "all", findings: "with findings" }[group] ?? words(group);
    return (
      (size > 0 || group === state || !group) &&
      h("a", properties, name, h("b", { class: tone(group) }, number(size)))
    );
  };
  const shown = matching.filter((each) => isIn(each, state));
  const oninput = (event) => amend({ q: event.target.value });
  return section(
    "Sources",
    null,
    h(
      "div.filters",
      h("nav", { "aria-label": "States" }, [undefined, ...STATES, "findings"].map(filter)),
      h("input", {
        value: q,
        oninput,
        placeholder: "Filter by name or owner",
        "aria-label": "Filter the sources",
      }),
    ),
    shown.length === 0
      ? empty("No source matches.")
      : table("sources", shown, (each) => each.name, [
          ["State", (each) => chip(each.state), "tight"],
          ["Source", (each) => [h("div.name", sourceLink(each.name)), account(each)]],
          ["Owner", (each) => each.owner],
          ["Last seen", (each) => when(each.last_seen) ?? faint("never"), "tight"],
        ]),
    status.unlisted > 0 && h("p.faint", `${count(status.unlisted, "more undeclared source")} not listed.`),
  );
}

function account({ summary, findings }) {
  const finding = ({ kind, message }) =>
    h("div.finding", chip(kind, kind === "undeclared" ? "plain" : "warn"), h("span", prose(message)));
  return [h("div.faint", prose(summary)), findings.map(finding)];
}

function datasets({ datasets, total }) {
  if (datasets.length === 0) return empty("No dataset has been written.");
  const item = (each) => h("li", { key: each.address }, datasetLink(each), faint(each.address));
  return [
    h("ul.recent", datasets.map(item)),
    // With no text, a search counts only what the latest runs wrote, so `total` is not that of all.
    total > datasets.length && h("a.button", { href: link("search") }, "More datasets"),
  ];
}
