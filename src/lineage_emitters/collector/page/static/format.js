// Numbers, times and kinds as words. All times are shown in UTC, as the command line and the logs have them.

const UNITS = [
  ["d", 86_400],
  ["h", 3_600],
  ["min", 60],
  ["s", 1],
];

export const number = (value) => value.toLocaleString("en-US");
export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
export const words = (kind) =>
  String(kind)
    .replaceAll("_", " ")
    .replace(/\bsql\b/, "SQL");
export const stamp = (time) => new Date(time).toISOString().slice(0, 19).replace("T", " ");
export const compact = new Intl.NumberFormat("en-US", { notation: "compact", maximumFractionDigits: 1 })
  .format;

export function duration(milliseconds) {
  const seconds = Math.abs(milliseconds) / 1000;
  const [unit, size] = UNITS.find(([, size]) => seconds >= 2 * size) ?? UNITS.at(-1);
  return `${seconds < 2 ? +seconds.toFixed(1) : Math.floor(seconds / size)} ${unit}`;
}

export function ago(time) {
  const passed = Date.now() - new Date(time);
  if (Math.abs(passed) < 10_000) return "just now";
  return passed > 0 ? `${duration(passed)} ago` : `in ${duration(passed)}`;
}
