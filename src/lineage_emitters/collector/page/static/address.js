// A view's address: `#/why?dataset=...&column=...&at=...`.

export function here() {
  const [, view, query] = location.hash.match(/^#\/([^?]*)\??(.*)$/s) ?? [];
  const given = new URLSearchParams(query);
  return { ...Object.fromEntries(given), view: view ?? "", expand: given.getAll("expand") };
}

export function query(parameters) {
  const pairs = Object.entries(parameters).flatMap(([name, value]) =>
    [value].flat().map((one) => [name, one]),
  );
  const text = String(new URLSearchParams(pairs.filter(([, value]) => value != null && value !== "")));
  return text && `?${text.replace(/%2F/g, "/").replace(/%3A/g, ":")}`;
}

/** Another view, at the time that is being looked at. */
export function link(view, parameters = {}) {
  return `#/${view}${query({ ...parameters, at: "at" in parameters ? parameters.at : here().at })}`;
}

/** This view, with some parameters changed. */
export function changed(changes) {
  const { view, ...parameters } = { ...here(), ...changes };
  return link(view, parameters);
}

export function go(address) {
  location.hash = address;
}

/** For what is typed: the back button should not step through each letter. */
export function amend(changes) {
  location.replace(changed(changes));
}
