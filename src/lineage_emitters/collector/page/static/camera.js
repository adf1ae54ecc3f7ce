// Pan and zoom, by pointer, wheel and keyboard.

const [LEAST, LEGIBLE, MOST] = [0.03, 0.6, 2];
const [MARGIN, KEY_STEP, ZOOM_STEP, DRAG_START] = [52, 80, 1.25, 4];
const PANS = { ArrowLeft: [1, 0], ArrowRight: [-1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };
const ZOOMS = { "+": ZOOM_STEP, "=": ZOOM_STEP, "-": 1 / ZOOM_STEP };

const view = { x: 0, y: 0, scale: 1 };
const pointers = new Map();
let extent = { width: 1, height: 1 };
let hasDragged = false;

const frame = () => document.querySelector(".viewport").getBoundingClientRect();
const clamp = (value, least, most) => Math.min(Math.max(value, least), most);

export const transform = () =>
  `translate(${Math.round(view.x)}px, ${Math.round(view.y)}px) scale(${view.scale})`;

export function pan(x, y) {
  view.x += x;
  view.y += y;
  document.querySelector(".world").style.transform = transform();
}

/** The graph has a new size, and what the user was looking at has moved by so much. */
export function follow(size, x, y) {
  extent = size;
  pan(-x * view.scale, -y * view.scale);
}

export function zoom(factor, x = frame().width / 2, y = frame().height / 2) {
  const ratio = clamp(view.scale * factor, LEAST, MOST) / view.scale;
  view.scale *= ratio;
  pan((x - view.x) * (1 - ratio), (y - view.y) * (1 - ratio));
}

/** Shows all of it. Given a point, it stays legible instead, with that point in sight. */
export function fit(point) {
  const { width, height } = frame();
  const whole = Math.min((width - 2 * MARGIN) / extent.width, (height - 2 * MARGIN) / extent.height);
  view.scale = clamp(whole, point ? LEGIBLE : LEAST, 1);
  const along = (room, size, at) => {
    const spare = room - size * view.scale;
    return !point || spare >= MARGIN ? spare / 2 : clamp(room / 2 - at * view.scale, spare - MARGIN, MARGIN);
  };
  Object.assign(view, { x: along(width, extent.width, point?.x), y: along(height, extent.height, point?.y) });
  pan(0, 0);
}

export const zoomIn = () => zoom(ZOOM_STEP);
export const zoomOut = () => zoom(1 / ZOOM_STEP);

export const controls = {
  onwheel(event) {
    event.preventDefault();
    const { left, top } = frame();
    const [x, y] = [event.deltaX, event.deltaY].map((delta) => delta * (event.deltaMode ? 20 : 1));
    if (Math.abs(x) > Math.abs(y)) return pan(-x, 0);
    // A pinch on a touchpad comes as small turns of the wheel, with Ctrl.
    zoom(
      Math.exp(-clamp(y * (event.ctrlKey ? 6 : 1), -120, 120) / 500),
      event.clientX - left,
      event.clientY - top,
    );
  },
  onpointerdown(event) {
    hasDragged = false;
    if (event.button === 0 && !event.target.matches("input")) pointers.set(event.pointerId, event);
  },
  onpointermove(event) {
    if (!event.buttons) pointers.delete(event.pointerId);
    const last = pointers.get(event.pointerId);
    if (!last || (!hasDragged && distance(event, last) < DRAG_START)) return;
    hasDragged = true;
    event.currentTarget.setPointerCapture(event.pointerId); // Which also keeps a drag from being a click.
    pointers.set(event.pointerId, event);
    const other = [...pointers.values()].find((each) => each !== event);
    if (!other) return pan(event.clientX - last.clientX, event.clientY - last.clientY);
    zoom(
      distance(event, other) / distance(last, other),
      other.clientX - frame().left,
      other.clientY - frame().top,
    );
  },
  onpointerup: (event) => pointers.delete(event.pointerId),
  onpointercancel: (event) => pointers.delete(event.pointerId),
  ondragstart: (event) => event.preventDefault(),
  onkeydown(event) {
    if (event.target.matches("input") || event.ctrlKey || event.metaKey || event.altKey) return;
    if (PANS[event.key]) pan(...PANS[event.key].map((sign) => sign * KEY_STEP));
    else if (ZOOMS[event.key]) zoom(ZOOMS[event.key]);
    else if (event.key === "0") fit();
    else return;
    event.preventDefault();
  },
  onkeyup(event) {
    if (event.key !== "Tab" || event.target === event.currentTarget) return;
    if (view.scale < LEGIBLE) zoom(LEGIBLE / view.scale);
    const [room, box] = [frame(), event.target.getBoundingClientRect()];
    const shift = (start, end) => clamp(0, room[start] + MARGIN - box[start], room[end] - MARGIN - box[end]);
    pan(shift("left", "right"), shift("top", "bottom"));
  },
};

function distance(one, other) {
  return Math.hypot(one.clientX - other.clientX, one.clientY - other.clientY) || 1;
}
