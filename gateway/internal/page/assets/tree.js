// The summary, and the tree of profiles, servers and instances.

import { $, count, drawTimeline, duration, el, fill, latency, plural, setFigures, setState, setText, troubled } from "./view.js";

let tree;
let selected;
const items = new Map(); // the list's items, by key
const rowOf = new WeakMap();

// Timelines move with every refresh, so only those on the screen are drawn.
const screen = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) {
    const row = rowOf.get(target);
    row.visible = isIntersecting;
    if (isIntersecting) drawTimeline(row.timeline, row.server.timeline, tree);
  }
}, { rootMargin: "400px" });

// serversOf lists every server. A key is both its URL fragment and its API query.
export const serversOf = (profile) => (profile.servers ?? []).map((server) => ({
  ...server,
  profile: profile.name,
  key: String(new URLSearchParams({ profile: profile.name, server: server.name, ...(server.instance && { instance: server.instance }) })),
}));

export function showTree(latest, key) {
  [tree, selected] = [latest, key];
  showSummary();
  showRows();
}

export function clearTree() {
  screen.disconnect();
  items.clear();
  $("rows").replaceChildren();
}

function showSummary() {
  const all = tree.profiles.flatMap((profile) => profile.servers);
  const enabled = all.filter((s) => !s.instance && s.state !== "disabled");
  const problems = all.filter(troubled).length;
  const sum = (field) => count(all.reduce((total, s) => total + s[field], 0));
  setFigures($("summary"), [
    ["Available", `${count(enabled.filter((s) => !troubled(s) && s.state !== "connecting").length)} of ${count(enabled.length)}`],
    ["Problems", count(problems), problems ? "bad" : ""],
    ["Tools", count(enabled.reduce((total, s) => total + s.tools, 0))],
    ["Calls", sum("calls")],
    ["In flight", sum("inFlight")],
    ["Sessions", count(tree.sessions)],
  ]);
  document.title = problems ? `(${problems}) hermes-mcp` : "hermes-mcp";
  setText($("about"), `${tree.version} · up ${duration(Date.parse(tree.now) - Date.parse(tree.launched))}`);
  setText($("window"), `Last ${duration(Date.parse(tree.now) - Date.parse(tree.from))}`);

  $("nodes").hidden = !tree.nodes;
  fill($("nodes"), tree.nodes ?? [], (node) => {
    const state = el("span", "state", node.state);
    state.dataset.state = { ready: "ready", unreachable: "parked" }[node.state] ?? "connecting";
    const facts = [node.self && "this node", plural(node.servers, "server"), node.error, node.differs && `config differs: ${node.differs.join(", ")}`,
      node.cannotStart && `cannot start: ${Object.keys(node.cannotStart).join(", ")}`];
    return el("p", "", el("strong", "", node.name), state, el("span", "muted", facts.filter(Boolean).join(" · ")));
  });
}

function showRows() {
  const words = $("filter").value.toLowerCase().split(/\s+/);
  const matches = (s) => {
    const text = [s.profile, s.name, s.instance, s.state, s.parkReason, s.owner].join(" ").toLowerCase();
    return words.every((word) => text.includes(word)) && (!$("troubled").checked || troubled(s));
  };
  const wanted = new Set();
  for (const profile of tree.profiles) {
    const servers = profile.servers.filter(matches);
    if (servers.length) wanted.add(item(`/${profile.name}`, () => el("li", "profile", el("span", "muted", "Profile "), profile.name)));
    for (const server of servers) wanted.add(update(item(server.key, () => newRow(server)), server));
  }
  for (const [key, node] of items) {
    if (wanted.has(node)) continue;
    screen.unobserve(node);
    node.remove();
    items.delete(key);
  }
  // Items that are in place stay there, and so keep the focus.
  let next = $("rows").firstChild;
  for (const node of wanted) {
    if (node === next) next = node.nextSibling;
    else $("rows").insertBefore(node, next);
  }
  $("no-rows").hidden = wanted.size > 0;
  setText($("no-rows"), tree.profiles.some((p) => p.servers.length) ? "No server matches." : "No servers are configured. Add one with hermes-mcp add.");
}

function item(key, make) {
  if (!items.has(key)) items.set(key, make());
  return items.get(key);
}

function newRow(server) {
  const row = { note: el("small", "muted"), state: el("span", "state"), timeline: el("span", "timeline"), calls: el("span", "number"), latency: el("span", "number") };
  const name = el("span", "name", el("strong", "", server.instance?.replace(/^client (?=client-)/, "") ?? server.name), row.note);
  row.link = el("a", "columns", name, row.state, row.timeline, row.calls, row.latency);
  row.link.href = `#${server.key}`;
  row.timeline.ariaHidden = "true";
  const node = el("li", server.instance ? "instance" : "server", row.link);
  rowOf.set(node, row);
  screen.observe(node);
  return node;
}

function update(node, server) {
  const row = rowOf.get(node);
  row.server = server;
  const facts = server.instance ? [`instance of ${server.name}`] : [server.transport, server.tools > 0 && plural(server.tools, "tool"), server.owner && `on ${server.owner}`];
  setText(row.note, (troubled(server) && server.error) || facts.filter(Boolean).join(" · "));
  setState(row.state, server);
  setText(row.calls, count(server.calls));
  setText(row.latency, latency(server.latencyNs));
  row.link.ariaCurrent = server.key === selected ? "true" : null;
  if (row.visible) drawTimeline(row.timeline, server.timeline, tree);
  return node;
}

export function focusRow(key) {
  rowOf.get(items.get(key))?.link.focus();
}

$("filter").addEventListener("input", showRows);
$("troubled").addEventListener("change", showRows);
$("tree").addEventListener("keydown", (event) => {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!step) return;
  event.preventDefault();
  const stops = [$("filter"), ...$("rows").querySelectorAll("a")];
  stops[stops.indexOf(event.target) + step]?.focus();
});
