// What is shown in place of an answer.

import { changed, link } from "./address.js";
import { Refusal, call } from "./api.js";
import { h, redraw } from "./dom.js";

let complaint = null;

export function refusalView({ message, candidates }, place) {
  // An address has its namespace and a slash in front of the name.
  const isColumn = (name) => place.column && !name.includes("/");
  const candidate = (name) =>
    h("li", h("a", { href: changed(isColumn(name) ? { column: name } : { dataset: name }) }, name));
  const without = (name, text) => place[name] && h("a.button", { href: changed({ [name]: null }) }, text);
  return h(
    "div.sheet.refusal",
    h("h1", "No answer"),
    h("p", { role: "alert" }, message),
    candidates.length > 0 && [h("h2", "Did you mean"), h("ul.candidates", candidates.map(candidate))],
    h(
      "p.actions",
      without("column", "Ask about the whole dataset"),
      without("since", "Ask without “since”"),
      without("at", "Ask about now"),
      h("a.button", { href: link("", { at: null }) }, "Go to the sources"),
    ),
  );
}

/** The token goes in one request's header, for a cookie that scripts cannot read. It is kept nowhere. */
export function signIn(start) {
  async function onsubmit(event) {
    event.preventDefault();
    const token = event.currentTarget.querySelector("input").value.trim();
    try {
      if (/[^\x20-\x7e]/.test(token)) throw new Refusal(401, {}); // No header can carry it.
      await call("session", { method: "POST", headers: { Authorization: `Bearer ${token}` } });
      complaint = (await start()) ? null : "The token is right, but this browser does not keep the cookie.";
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      complaint =
        error.status === 401 ? "That is not this collector's token." : `It failed: ${error.message}.`;
    }
    redraw();
  }
  return h(
    "form.sign-in",
    { onsubmit },
    h("h1", "This collector has a token"),
    h("p.faint", "It is the value of ", h("code", "LINEAGE_EMITTERS_TOKEN"), " where the collector runs."),
    h("label", "Token", h("input", { type: "password", required: true, autocomplete: "off" })),
    complaint && h("p.error-text", { role: "alert" }, complaint),
    h("button.primary", "Sign in"),
  );
}
