// Builds elements, and brings the page up to date without disturbing focus, scrolling or typing.
// Strings only ever become text nodes and attribute values, so no name or SQL can turn into markup.

const SVG_TAGS = new Set(["svg", "g", "path", "line", "circle", "rect", "text", "defs", "marker", "title"]);

/** `h("a.chip.bad", {href, onclick, key, style: {left: "1px"}}, ...children)`; the properties are optional. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const properties = children[0]?.constructor === Object ? children.shift() : {};
  const { key, style, class: more, ...attributes } = properties;
  const element = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  attributes.class = [...classes, more].flat().filter(Boolean).join(" ") || null;
  element.key = key;
  element.handlers = {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.handlers[name.slice(2)] = value;
    else if (value != null && value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  Object.assign(element.style, style);
  listen(element);
  for (const child of children.flat(Infinity)) {
    if (child != null && child !== false && child !== "") element.append(child);
  }
  return element;
}

/** Gives `old` the children of `fresh`, keeping every element that has a counterpart. */
export function patch(old, fresh) {
  const focused = document.activeElement;
  patchChildren(old, fresh);
  if (focused?.isConnected && document.activeElement !== focused) focused.focus({ preventScroll: true });
}

function handle(event) {
  this.handlers[event.type]?.(event);
}

function listen(element) {
  for (const type in element.handlers) element.addEventListener(type, handle, { passive: false });
}

function identity(node) {
  return `${node.nodeName} ${node.key ?? node.classList?.[0] ?? ""}`;
}

function patchChildren(old, fresh) {
  const spare = new Map();
  for (const child of old.childNodes) {
    if (!spare.has(identity(child))) spare.set(identity(child), []);
    spare.get(identity(child)).push(child);
  }
  const wanted = [...fresh.childNodes].map((child) => {
    const kept = spare.get(identity(child))?.shift();
    if (kept) patchNode(kept, child);
    return kept ?? child;
  });
  for (const child of [...spare.values()].flat()) child.remove();
  let next = old.firstChild;
  for (const child of wanted) {
    if (child === next) next = next.nextSibling;
    else old.insertBefore(child, next);
  }
}

function patchNode(old, fresh) {
  if (old.nodeType === Node.TEXT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return;
  }
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue; // The user opens and closes.
    if (name === "style")
      old.style.cssText = fresh.style.cssText; // The page's policy forbids the attribute.
    else if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
    if (name === "value" && old !== document.activeElement) old.value = value ?? "";
  }
  old.handlers = fresh.handlers;
  listen(old);
  patchChildren(old, fresh);
}

/** Asks for the page to be drawn again from the data that it has. */
export function redraw() {
  dispatchEvent(new Event("redraw"));
}
