// The graph around a dataset, from left to right.

import { changed, go, query } from "./address.js";
import { ask, call } from "./api.js";
import * as camera from "./camera.js";
import { HEAD, card, plan } from "./cards.js";
import { datasetHead, datasetTitle } from "./dataset.js";
import { h } from "./dom.js";
import { count } from "./format.js";
import { gapList } from "./parts.js";
import { WIDTH, place } from "./placing.js";
import { wires } from "./wires.js";

const DEPTHS = [0, 1, 2, 3, 4, 5, 6, 8, 10];
const FIRST_DEPTH = 3;
const CROWD = 40;
const MAX_NODES = 150; // As `MAX_SHOWN` in answers/surroundings.py.
const HELP = "Lineage graph. Arrow keys pan, plus and minus zoom, zero fits, and Tab goes through the nodes.";

let settled = {};
let drawing = null; // What `draw` made, until `drawn` has moved the camera for it.
let before = null;
let touched = null; // The node that stays still on the screen when the others move.

export const graph = {
  async load({ dataset, column, at, up, down, expand, only }) {
    const first = up && down ? null : await firstDepth(dataset, at);
    const reach = { up: up ?? first, down: down ?? first };
    const route = column && only ? "path" : "graph";
    return { ...(await call(`page/${route}${query({ dataset, column, at, expand, ...reach })}`)), reach };
  },
  title: datasetTitle,
  draw(answer, where) {
    const plans = plansOf(answer);
    const placed = place(answer.layers, answer.edges, (address) => ({
      height: plans.get(address).height,
      port: HEAD / 2,
    }));
    const cards = [...placed.boxes].map(([address, box]) =>
      card(plans.get(address), box, answer, (it) => (touched = it)),
    );
    drawing = {
      ...placed,
      subject: answer.dataset.address,
      scope: [answer.dataset.address, where.up, where.down, where.column && where.only].join(" "),
    };
    const world = h(
      "div.world",
      { style: { transform: camera.transform() } },
      wires(answer, plans, placed),
      cards,
    );
    return [
      datasetHead(answer.dataset, { ...where, column: answer.column }),
      h(
        "div.canvas",
        h(
          "div.toolbar",
          depth("Upstream", "up", answer.reach),
          depth("Downstream", "down", answer.reach),
          answer.column &&
            h(
              "a.button",
              { key: "only", href: changed({ only: where.only ? null : "path" }) },
              where.only ? "Show the rest too" : "Show only its path",
            ),
          where.expand.length > 0 && h("a.button", { href: changed({ expand: null }) }, "Collapse"),
          answer.nodes.length < MAX_NODES
            ? h("span.faint", count(answer.nodes.length, "node"))
            : h("span.warn-text", `Cut at ${MAX_NODES} nodes. Why and Impact list them all.`),
          legend(answer),
          h(
            "div.zoom",
            h("button", { onclick: camera.zoomOut, "aria-label": "Zoom out", title: "Zoom out (-)" }, "−"),
            h("button", { onclick: camera.zoomIn, "aria-label": "Zoom in", title: "Zoom in (+)" }, "+"),
            h("button", { onclick: () => camera.fit(), title: "Show all of it (0)" }, "Fit"),
          ),
        ),
        h(
          "div.viewport",
          { tabindex: 0, role: "application", "aria-label": HELP, ...camera.controls },
          world,
        ),
        answer.gaps.length > 0 &&
          h(
            "details.drawer",
            h("summary", `${count(answer.gaps.length, "gap")} in this graph`),
            gapList(answer.gaps),
          ),
      ),
    ];
  },
  drawn() {
    if (!drawing) return;
    const viewport = document.querySelector(".viewport");
    const still = [touched, drawing.subject].find(
      (address) => drawing.boxes.has(address) && before?.boxes.has(address),
    );
    if (before?.viewport === viewport && before.scope === drawing.scope) {
      const [was, is] = [before, drawing].map(({ boxes }) => boxes.get(still));
      camera.follow(drawing, is.x - was.x, is.y - was.y);
    } else {
      const { x, y, height } = drawing.boxes.get(drawing.subject);
      camera.follow(drawing, 0, 0);
      camera.fit({ x: x + WIDTH / 2, y: y + height / 2 });
    }
    [before, drawing] = [{ ...drawing, viewport }, null];
  },
};

/** As deep as can be read at a glance. It is settled once, so that a refresh does not change it. */
async function firstDepth(dataset, at) {
  if (!settled.depth || settled.dataset !== dataset || settled.at !== at) {
    const { nodes } = await ask("graph", { dataset, at, up: FIRST_DEPTH, down: FIRST_DEPTH });
    let depth = FIRST_DEPTH;
    while (depth > 1 && nodes.filter((node) => Math.abs(node.depth) <= depth).length > CROWD) depth--;
    settled = { dataset, at, depth };
  }
  return settled.depth;
}

function plansOf({ dataset, nodes, edges }) {
  const wanted = new Map(nodes.map(({ address }) => [address, new Set()]));
  for (const edge of edges) {
    for (const [from, to] of edge.columns ?? []) {
      if (from != null) wanted.get(edge.from).add(from);
      if (to != null) wanted.get(edge.to).add(to);
    }
  }
  return new Map(
    nodes.map((node) => [
      node.address,
      plan(node, wanted.get(node.address), node.address === dataset.address),
    ]),
  );
}

function depth(label, side, reach) {
  const chosen = Number(reach[side]);
  const steps = [...new Set([...DEPTHS, chosen])].sort((one, other) => one - other);
  const onchange = (event) => go(changed({ [side]: event.target.value }));
  // Keyed by what is chosen, since a browser ignores `selected` on an option that the user has touched.
  const option = (step) => h("option", { key: `${step} ${chosen}`, selected: step === chosen }, String(step));
  return h("label", label, h("select", { name: side, onchange }, steps.map(option)));
}

function legend({ column, edges, nodes }) {
  const entry = (kind, text) => h("span", h("i.stroke", { class: kind }), text);
  return h(
    "div.legend",
    column
      ? [entry("value", "value"), entry("key", "key or condition")]
      : h("span", "Choose a column to light its path"),
    column && edges.some(({ traced }) => !traced) && entry("untraced", "no column lineage"),
    edges.some(({ declared, assumed }) => declared || assumed) && entry("declared", "declared or assumed"),
    nodes.some(({ gaps }) => gaps?.length) && h("span", h("b.warn-text", "?"), "gap"),
  );
}
