// Rows written over time. Across, everything is in per cent, so that it fits any width with no measuring.

import { go, link } from "./address.js";
import { h } from "./dom.js";
import { compact, count, stamp } from "./format.js";
import { joined, stateWord, tone } from "./parts.js";

const [TOP, BASE, LANE, HEIGHT] = [26, 166, 182, 216];
const TIME_TICKS = 5;

export function timeline(writes, alterations) {
  const times = writes.map(({ time }) => Date.parse(time));
  const [first, last] = [Math.min(...times), Math.max(...times)];
  const margin = Math.max(2, 50 / writes.length);
  const x = (time) =>
    `${last === first ? 50 : margin + ((100 - 2 * margin) * (new Date(time) - first)) / (last - first)}%`;
  const ticks = scale(Math.max(...writes.map(({ rows }) => rows ?? 0)));
  const y = (rows) => BASE - ((BASE - TOP) * rows) / ticks.at(-1);
  const level = (rows) => [
    h("line.grid", { x1: 0, x2: "100%", y1: y(rows), y2: y(rows) }),
    h("text", { x: -8, y: y(rows) + 4, "text-anchor": "end" }, compact(rows)),
  ];
  const alteration = ({ time, message }) =>
    new Date(time) >= first &&
    h("line.alteration", { x1: x(time), x2: x(time), y1: 8, y2: BASE }, h("title", message));
  const radius = writes.length > 100 ? 3 : 4.5;
  return h(
    "figure.timeline",
    h(
      "svg",
      {
        width: "100%",
        height: HEIGHT,
        role: "img",
        "aria-label": "Rows written by each run. The table has the same.",
      },
      ticks.map(level),
      timeTicks(first, last, x, margin),
      alterations.map(alteration),
      writes
        .toReversed()
        .map((write) => point(write, x(write.time), write.rows == null ? null : y(write.rows), radius)),
    ),
    h(
      "figcaption.legend",
      h("span", h("i.dot.note"), "rows written"),
      h("span", h("i.dot.warn"), "something changed"),
      h("span", h("i.dot.hollow"), "rows not reported"),
      h("span", h("b.error-text", "✕"), "failed"),
      h("span", h("i.stroke.alteration"), "schema change"),
    ),
  );
}

function point(write, x, y, radius) {
  const hasFailed = tone(write.state) === "bad";
  const tip = joined([
    `${stamp(write.time)} UTC`,
    stateWord(write.state),
    write.rows != null && count(write.rows, "row"),
    write.partition,
    ...(write.changes ?? []).map(({ message }) => message),
  ]);
  const shade = hasFailed ? "bad" : write.changes?.some(({ minor }) => !minor) ? "warn" : "note";
  const onclick = () => go(link("run", { id: write.id }));
  return h(
    "g.point",
    { class: shade, onclick },
    h("title", tip),
    y !== null && h("line", { x1: x, x2: x, y1: BASE, y2: y }),
    (y !== null || !hasFailed) &&
      h("circle", { cx: x, cy: y ?? LANE, r: radius, class: y === null && "hollow" }),
    hasFailed && h("text.failure", { x, y: LANE + 5, "text-anchor": "middle" }, "✕"),
  );
}

/** Round levels, from zero to at least `most`. */
function scale(most) {
  const power = 10 ** Math.max(0, Math.floor(Math.log10(most / 4 || 1)));
  const step = power * [1, 2, 5, 10].find((factor) => 4 * factor * power >= most);
  return Array.from({ length: Math.max(1, Math.ceil(most / step)) + 1 }, (_, index) => index * step);
}

function timeTicks(first, last, x, margin) {
  const total = last - first < 1000 * TIME_TICKS || margin > 15 ? 1 + (last > first) : TIME_TICKS;
  const isShort = last - first < 3_600_000;
  return Array.from({ length: total }, (_, index) => {
    const time = first + ((last - first) * index) / (total - 1 || 1);
    const anchor =
      total === 1 || margin > 5 ? "middle" : ({ 0: "start", [total - 1]: "end" }[index] ?? "middle");
    const text = stamp(time).slice(isShort && index ? 11 : 0, isShort ? 19 : 16);
    return h("text", { x: x(time), y: HEIGHT - 6, "text-anchor": anchor }, text);
  });
}
