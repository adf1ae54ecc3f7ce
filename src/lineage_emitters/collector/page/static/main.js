// Shows the view that the address names, and keeps it up to date.

import { here } from "./address.js";
import { Refusal, ask, call } from "./api.js";
import { h, patch } from "./dom.js";
import { stamp } from "./format.js";
import { graph } from "./graph.js";
import { header } from "./header.js";
import { history } from "./history.js";
import { home, source } from "./home.js";
import { impact } from "./impact.js";
import { refusalView, signIn } from "./refusals.js";
import { run } from "./run.js";
import { search } from "./search.js";
import { why } from "./why.js";

// A view has `load(place)`, `title(data, place)` and `draw(data, place)`. It may have `drawn()`, and `local`:
// the parameters that it applies by itself, with no need to load again.
const VIEWS = new Map(Object.entries({ "": home, source, search, graph, why, impact, history, run }));
const POLL_MS = 2_000;
const STALE_MS = 15_000; // Health changes with the clock, also when no event comes.
const REST = 5; // After an answer that took 1 s, leave the collector alone for 5 s.

const page = document.getElementById("page");
const scrolls = new Map();
const state = { shown: null, span: null, session: null, isLocked: false, outage: null, isLoading: false };
let [latest, loaded, restUntil] = [0, 0, 0];

function draw() {
  const { shown, outage } = state;
  const view = VIEWS.get(shown?.place.view);
  let [title, content] = ["Lineage", null];
  if (state.isLocked) [title, content] = ["Sign in", signIn(start)];
  else if (shown?.refusal) [title, content] = ["No answer", refusalView(shown.refusal, shown.place)];
  else if (shown)
    [title, content] = [view.title(shown.data, shown.place), view.draw(shown.data, shown.place)];
  const notice =
    outage &&
    h(
      "div.outage",
      { role: "alert" },
      `The collector cannot be reached: ${outage.message}. Trying again.`,
      shown && ` What you see is from ${stamp(loaded)} UTC.`,
    );
  const key = state.isLocked ? "locked" : subject(shown?.place);
  const main = h("main", { key, tabindex: -1, "aria-busy": String(state.isLoading) }, content);
  patch(page, h("div", header(state), notice, main));
  document.title = `${title} · Lineage`;
  view?.drawn?.();
  if (state.isLocked && document.activeElement === document.body) page.querySelector("input").focus();
}

/** What a place is about. While that stays the same, so do scrolling and focus. */
function subject(place) {
  return place
    ? [place.view, place.view === "graph" ? "" : place.dataset, place.id, place.name].join(" ")
    : "";
}

/** Takes in a refusal that is about the collector, and not about the question. */
function absorb(error) {
  if (!(error instanceof Refusal)) throw error;
  state.outage = error.isUnreachable ? error : null;
  if (error.status === 401) Object.assign(state, { isLocked: true, shown: null, session: null });
  return error.isUnreachable || error.status === 401;
}

async function load() {
  const [place, address, turn, began] = [here(), location.hash, ++latest, Date.now()];
  let shown = { place, address };
  try {
    if (!VIEWS.has(place.view)) throw new Refusal(404, { error: "the page has no such view" });
    shown.data = await VIEWS.get(place.view).load(place);
  } catch (error) {
    if (turn !== latest) return;
    shown = absorb(error) ? null : { ...shown, refusal: error };
  }
  if (turn !== latest) return;
  const isElsewhere = state.shown && shown && subject(state.shown.place) !== subject(place);
  if (shown) {
    Object.assign(state, { shown, outage: null });
    [loaded, restUntil] = [Date.now(), Date.now() + REST * (Date.now() - began)];
  }
  state.isLoading = false;
  draw();
  if (!isElsewhere) return;
  const main = page.querySelector("main");
  main.scrollTop = scrolls.get(address) ?? 0;
  if (document.activeElement === document.body) main.focus({ preventScroll: true });
}

function navigate() {
  if (state.isLocked) return;
  const { shown } = state;
  const asked = (place) =>
    JSON.stringify(
      Object.entries(place)
        .filter(([name]) => !VIEWS.get(place.view)?.local?.includes(name))
        .sort(),
    );
  if (shown) scrolls.set(shown.address, page.querySelector("main").scrollTop);
  latest++; // An answer that is still on its way is for an address that has been left.
  state.isLoading = !shown || asked(shown.place) !== asked(here());
  if (state.isLoading) load();
  else Object.assign(shown, { place: here(), address: location.hash });
  draw();
}

async function refresh() {
  try {
    const span = await ask("revision");
    state.session ??= await call("session");
    const isStale = span.revision !== state.span?.revision || Date.now() - loaded > STALE_MS;
    if (state.shown && !state.outage && (!isStale || state.isLoading)) return;
    state.span = span;
  } catch (error) {
    if (!absorb(error)) state.outage = error;
    return draw();
  }
  await load();
}

/** Whether the collector lets us in. */
async function start() {
  state.isLocked = false;
  await refresh();
  return !state.isLocked;
}

async function poll() {
  try {
    if (!document.hidden && !state.isLocked && Date.now() >= restUntil) await refresh();
  } finally {
    setTimeout(poll, POLL_MS);
  }
}

addEventListener("hashchange", navigate);
addEventListener("redraw", draw);
draw();
start().finally(() => setTimeout(poll, POLL_MS));
