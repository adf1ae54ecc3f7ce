// The graph's edges: between datasets, between columns, and the broken ones that stand for gaps.

import { HEAD, ROW } from "./cards.js";
import { h } from "./dom.js";
import { WIDTH, laneKey } from "./placing.js";
import { joined } from "./parts.js";

// Any other way into a column carries a value, also a declared one and one that its emitter gives no type.
const STEERING = new Set(["INDIRECT", "CONDITIONAL", "WINDOW", "JOIN", "FILTER", "GROUP_BY", "SORT"]);
const LOOP = 46;

export function wires({ nodes, edges, column }, plans, { boxes, lanes, width, height }) {
  const route = (edge, from, to) => {
    const [start, end] = [boxes.get(edge.from), boxes.get(edge.to)];
    const ys = [start.y + plans.get(edge.from).port(from), end.y + plans.get(edge.to).port(to)];
    return end.x > start.x
      ? forward(start, end, ys, lanes.get(laneKey(edge.from, edge.to)))
      : backward(start, end, ys);
  };
  const wire = (edge, d, kind, tip) =>
    h(
      "path.wire",
      {
        d,
        "data-from": edge.from,
        "data-to": edge.to,
        class: [kind, edge.declared && "declared", edge.assumed && "assumed"],
        "marker-end": `url(#${kind}-end)`,
      },
      h(
        "title",
        joined([tip, edge.job, edge.declared && "declared in lineage.toml", edge.assumed && "assumed"]),
      ),
    );
  const [plain, lit] = [[], new Map()];
  for (const edge of edges) {
    for (const [from, to, how] of edge.columns ?? []) {
      const [d, kind] = [route(edge, from, to), to == null || STEERING.has(how) ? "key" : "value"];
      const tip = `${from} → ${to ?? "every row"} (${how?.toLowerCase().replaceAll("_", " ") ?? "value"})`;
      if (!lit.has(kind + d)) lit.set(kind + d, wire(edge, d, kind, tip)); // Hidden columns share their line.
    }
    if (edge.columns?.length) continue;
    const kind = column ? kindOnPath(edge, plans.get(edge.from).node, plans.get(edge.to).node) : "table";
    plain.push(
      wire(edge, route(edge), kind, kind === "untraced" && "no column lineage: followed at table level"),
    );
  }
  return h(
    "svg.wires",
    { width, height, "aria-hidden": "true" },
    h("defs", ["table", "unlit", "value", "key", "untraced"].map(marker)),
    plain,
    [...lit.values()],
    nodes.map((node) => node.gaps?.length > 0 && brokenWire(node, boxes.get(node.address))),
  );
}

/** Of an edge with no lit columns. One from upstream straight to downstream bypasses the column. */
function kindOnPath({ traced }, from, to) {
  if (from.lit == null || to.lit == null || from.depth * to.depth < 0) return "unlit";
  if (!traced) return "untraced";
  return from.lit === "all" && to.lit === "all" ? "value" : "unlit";
}

function marker(kind) {
  const box = { viewBox: "0 0 10 10", refX: 10, refY: 5, markerWidth: 9, markerHeight: 9 };
  const shape = h("path.tip", { class: kind, d: kind === "key" ? "M0 5L5 0L10 5L5 10z" : "M1 1L10 5L1 9z" });
  return h("marker", { id: `${kind}-end`, ...box, markerUnits: "userSpaceOnUse", orient: "auto" }, shape);
}

function forward(start, end, [from, to], lanes = []) {
  let [x, y] = [start.x + WIDTH, from];
  let d = `M${x} ${y}`;
  const curve = (nextX, nextY) => `C${(x + nextX) / 2} ${y} ${(x + nextX) / 2} ${nextY} ${nextX} ${nextY}`;
  for (const lane of lanes) {
    d += `${curve(lane.x, lane.y)}h${WIDTH}`;
    [x, y] = [lane.x + WIDTH, lane.y];
  }
  return `${d}${curve(end.x - 9, to)}h9`;
}

/** An edge that closes a cycle goes round above both of its ends. */
function backward(start, end, [from, to]) {
  const [right, left, top] = [start.x + WIDTH, end.x, Math.min(start.y, end.y) - 11];
  const out = `M${right} ${from}C${right + LOOP} ${from} ${right + LOOP} ${top} ${right} ${top}`;
  return `${out}H${left}C${left - LOOP} ${top} ${left - LOOP} ${to} ${left} ${to}`;
}

/** A line that comes from nowhere known, and breaks off before it arrives. */
function brokenWire(node, { x, y }) {
  const above = [node.violations, node.changes].filter((each) => each?.length).length; // Its band is the last.
  const at = y + 1 + HEAD + ROW * (above + 0.5);
  return h(
    "g.broken",
    h("title", node.gaps.map(({ message }) => message).join("\n")),
    h("path", { d: `M${x - 25} ${at}h6m2 -5l-4 10m10 -10l-4 10m2 -5H${x}` }),
    h("circle", { cx: x - 33, cy: at, r: 8 }),
    h("text", { x: x - 33, y: at + 4, "text-anchor": "middle" }, "?"),
  );
}
