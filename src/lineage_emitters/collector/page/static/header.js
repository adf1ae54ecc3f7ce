// The bar at the top: search, the time picker, the theme.

import { changed, go, here, link } from "./address.js";
import { call } from "./api.js";
import { h, redraw } from "./dom.js";
import { stamp } from "./format.js";
import { field } from "./parts.js";
import { searchBox } from "./search.js";

const PRESETS = [
  ["1 hour ago", 1],
  ["6 hours ago", 6],
  ["1 day ago", 24],
  ["1 week ago", 168],
];
const SLIDER_STEPS = 200;
const root = document.documentElement;
let sliding = null;

export function header({ span, session, isLocked, outage }) {
  const brand = h("a.brand", { href: link("") }, h("img", { src: "static/icon.svg", alt: "" }), "Lineage");
  const pulse = h("span.pulse", { class: outage ? "bad" : "good" }, outage ? "Offline" : "Live");
  return h(
    "header.top",
    brand,
    !isLocked && searchBox(),
    h(
      "div.tools",
      !isLocked && [(outage || (span && !here().at)) && pulse, timePicker(span)],
      h("button.theme", { onclick: switchTheme, title: "Light or dark", "aria-label": "Light or dark" }, "◐"),
      session?.needs_token && h("button.sign-out", { onclick: signOut }, "Sign out"),
    ),
  );
}

function timePicker(span) {
  const { at } = here();
  const choose = (time) => {
    closePicker();
    go(changed({ at: time }));
  };
  const preset = ([name, hours]) =>
    h("button", { onclick: () => choose(iso(Date.now() - hours * 3_600_000)) }, name);
  const picker = h(
    "details.picker",
    { class: at && "past" },
    h(
      "summary",
      at
        ? `As of ${/^\d{4}-.*(Z|\+00:00)$/.test(at) && Date.parse(at) ? `${stamp(at)} UTC` : at}`
        : "Time: now",
    ),
    h(
      "div.popup",
      field("Show lineage as of", at, "2h ago, 2026-03-01 or 2026-03-01T02:00Z", choose),
      h("div.presets", PRESETS.map(preset)),
      span?.first && slider(span, at),
    ),
  );
  return [picker, at && h("a.button", { href: changed({ at: null }) }, "Back to now")];
}

function slider({ first, last }, at) {
  const [start, max] = [first, last].map((time) => Math.ceil(Date.parse(time) / 1000));
  const step = Math.ceil((max - start) / SLIDER_STEPS) || 1;
  const min = max - step * Math.ceil((max - start) / step);
  const value = sliding ?? (Date.parse(at) / 1000 || max);
  const oninput = (event) => {
    sliding = Number(event.target.value);
    redraw();
  };
  const onchange = (event) => {
    sliding = null;
    go(changed({ at: iso(event.target.value * 1000) }));
  };
  return h(
    "label.slider",
    h("span", "From the first event to the last", h("output", `${stamp(value * 1000)} UTC`)),
    h("input", { type: "range", min, max, step, value, oninput, onchange }),
  );
}

function iso(time) {
  return `${stamp(time).replace(" ", "T")}Z`;
}

function closePicker() {
  const picker = document.querySelector(".picker[open]");
  if (picker?.contains(document.activeElement)) picker.firstChild.focus();
  picker?.removeAttribute("open");
}

function switchTheme() {
  const isDark = root.dataset.theme
    ? root.dataset.theme === "dark"
    : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = isDark ? "light" : "dark";
  withStorage((storage) => storage.setItem("lineage-theme", root.dataset.theme));
}

function withStorage(use) {
  try {
    use(localStorage);
  } catch {
    // The browser is set to store nothing, so the choice lasts until the next reload.
  }
}

async function signOut() {
  await call("session", { method: "DELETE" });
  location.reload();
}

withStorage((storage) => (root.dataset.theme = storage.getItem("lineage-theme") ?? ""));
addEventListener("keydown", (event) => event.key === "Escape" && closePicker());
addEventListener("pointerdown", (event) => event.target.closest?.(".picker") || closePicker());
