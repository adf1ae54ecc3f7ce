// Rules that are violated, data tests that fail, and what could not be checked.

import { h } from "./dom.js";
import { chip, datasetLink, prose, section, table } from "./parts.js";

export function checks({ violations, failed_tests, undecided, errors }) {
  const wrong = [...violations, ...failed_tests];
  return [
    wrong.length > 0 && section("Violations", wrong.length, findings("violations", wrong, "bad")),
    errors.length + undecided.length > 0 &&
      section(
        "Not checked",
        errors.length + undecided.length,
        errors.length > 0 &&
          h(
            "ul.gaps",
            errors.slice(0, 20).map((error) => h("li", chip("mistake", "warn"), h("span", error))),
          ),
        undecided.length > 0 &&
          h("details", h("summary", "Rules that could not tell"), findings("undecided", undecided, "plain")),
      ),
  ];
}

function findings(name, listed, shade) {
  return table(name, listed, (each) => `${each.rule} ${each.address} ${each.about}`, [
    ["Rule", (each) => chip(each.rule, shade), "tight"],
    ["Dataset", (each) => [h("div.name", datasetLink(each, "impact")), h("div.faint", prose(each.message))]],
    ["Owner", (each) => each.owners.join(", ")],
  ]);
}
