// What the parts of the page share. Data reaches the document only as text.

export const $ = (id) => document.getElementById(id);

export function el(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children);
  return node;
}

// setText and fill leave alone what has not changed, which keeps the reader's
// selection and spares a screen reader.
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

const filled = new WeakMap();

export function fill(node, items, build) {
  const content = JSON.stringify(items);
  if (filled.get(node) === content) return;
  filled.set(node, content);
  node.replaceChildren(...items.map(build));
}

// placeInOrder makes nodes the children of list. Those that are in place stay there, and so keep the focus.
export function placeInOrder(list, nodes) {
  const wanted = new Set(nodes);
  for (const child of [...list.children]) if (!wanted.has(child)) child.remove();
  let next = list.firstChild;
  for (const node of wanted) {
    if (node === next) next = node.nextSibling;
    else list.insertBefore(node, next);
  }
}

export function setFigures(list, figures) {
  fill(list, figures, ([label, value, tone, note]) => {
    const figure = el("div", "", el("dt", "", label), el("dd", "", value, note ? el("small", "muted", ` (${note})`) : ""));
    if (tone) figure.dataset.tone = tone;
    return figure;
  });
}

export function setState(node, server) {
  let [label, colour] = [server.state, server.state];
  if (server.parkReason === "needs login") label = server.parkReason;
  else if (server.state === "ready" && server.breaker !== "closed") [label, colour] = [`breaker ${server.breaker}`, "backoff"];
  else if (server.suspect) [label, colour] = ["suspect", "backoff"];
  else if (server.state === "ready" && server.breakers) [label, colour] = ["tool refused", "backoff"];
  setText(node, label);
  if (node.dataset.state !== colour) node.dataset.state = colour;
}

export const troubled = (server) =>
  server.state === "backoff" || server.state === "parked" || server.suspect || server.breaker === "open" ||
  server.breaker === "half-open" || Boolean(server.breakers) || (server.state === "connecting" && Boolean(server.error));

// available is true of a server that would take a call now.
export const available = (server) =>
  ["ready", "draining", "idle"].includes(server.state) && !server.stopping && !server.suspect && server.breaker !== "open";

export function drawTimeline(node, spans = [], tree) {
  const [from, now] = [Date.parse(tree.from), Date.parse(tree.now)];
  const all = [{ since: from, state: "unknown" }, ...spans].filter((_, i) => i > 0 || spans[0]?.since !== from);
  fill(node, all.map((span) => span.state), (state) => {
    const part = el("i");
    part.dataset.state = state;
    return part;
  });
  all.forEach((span, i) => {
    const length = Math.max((all[i + 1]?.since ?? now) - span.since, 1);
    node.children[i].style.flexGrow = length;
    node.children[i].title = `${span.state} for ${duration(length)}`;
  });
}

const numbers = new Intl.NumberFormat();
const times = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });
const days = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric" });

export const count = (n) => numbers.format(n);
export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;
export const clock = (time) => times.format(new Date(time));
export const clockOrDay = (time) => (new Date(time).toDateString() === new Date().toDateString() ? clock(time) : days.format(new Date(time)));
export const bytes = (n) => (n < 1024 ? `${n} B` : n < 2 ** 20 ? `${(n / 1024).toFixed(1)} KiB` : `${(n / 2 ** 20).toFixed(1)} MiB`);
export const latency = (ns) => (ns ? duration(ns / 1e6) : "–");

export function duration(ms) {
  const [s, min, h] = [ms / 1e3, ms / 6e4, ms / 36e5];
  if (ms < 10) return `${Math.max(ms, 0).toFixed(1)} ms`;
  if (s < 1) return `${Math.floor(ms)} ms`;
  if (min < 1) return `${s < 10 ? s.toFixed(1) : Math.floor(s)} s`;
  if (h < 1) return `${Math.floor(min)} min`;
  if (h < 48) return `${Math.floor(h)} h${min % 60 >= 1 ? ` ${Math.floor(min % 60)} min` : ""}`;
  return `${Math.floor(h / 24)} days`;
}
