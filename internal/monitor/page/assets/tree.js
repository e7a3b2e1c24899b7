// The summary, and the tree of profiles, servers and instances.

import { $, available, count, drawTimeline, duration, el, fill, latency, placeInOrder, plural, setFigures, setState, setText, troubled } from "./view.js";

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

// A server's key is both its URL fragment and its API query.
export const keyOf = ({ process, profile, server, instance }) =>
  String(new URLSearchParams({ ...(process && { process }), profile, server, ...(instance && { instance }) }));

export const serversOf = (profile) => (profile.servers ?? []).map((server) => ({
  ...server,
  profile: profile.name,
  heading: profile.heading,
  stopping: profile.stopping,
  key: keyOf({ process: profile.process, profile: profile.name, server: server.name, instance: server.instance }),
}));

export function showTree(latest, key) {
  [tree, selected] = [latest, key];
  showSummary();
  showNotices();
  showRows();
}

export function clearTree() {
  screen.disconnect();
  items.clear();
  $("rows").replaceChildren();
  for (const id of ["summary", "notices", "nodes"]) fill($(id), [], el);
}

function showSummary() {
  const all = tree.profiles.flatMap((profile) => profile.servers);
  const enabled = all.filter((s) => !s.instance && s.state !== "disabled");
  const problems = all.filter(troubled).length;
  setFigures($("summary"), [
    ["Available", `${count(enabled.filter(available).length)} of ${count(enabled.length)}`],
    ["Problems", count(problems), problems ? "bad" : ""],
    ["Tools", count(enabled.reduce((total, s) => total + s.tools, 0))],
    ["Calls", count(tree.calls)],
    ["In flight", count(all.reduce((total, s) => total + s.inFlight, 0))],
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

function showNotices() {
  $("notices").hidden = !tree.notices;
  fill($("notices"), tree.notices ?? [], ({ title, text, grave }) => {
    const notice = el("li", "note", el("strong", "", `${title}. `), text);
    notice.dataset.tone = grave ? "bad" : "warning";
    return notice;
  });
}

function showRows() {
  const words = $("filter").value.toLowerCase().split(/\s+/);
  const matches = (s) => {
    const text = [s.profile, s.heading, s.name, s.instance, s.state, s.parkReason, s.owner].join(" ").toLowerCase();
    return words.every((word) => text.includes(word)) && (!$("troubled").checked || troubled(s));
  };
  const wanted = new Set();
  for (const profile of tree.profiles) {
    const servers = profile.servers.filter(matches);
    if (servers.length) wanted.add(item(`/${profile.process}/${profile.name}`, () => newHeading(profile)));
    for (const server of servers) wanted.add(update(item(server.key, () => newRow(server)), server));
  }
  for (const [key, node] of items) {
    if (wanted.has(node)) continue;
    screen.unobserve(node);
    items.delete(key);
  }
  placeInOrder($("rows"), wanted);
  keepOneTabStop();
  $("no-rows").hidden = wanted.size > 0;
  setText($("no-rows"), whyEmpty());
}

function whyEmpty() {
  if (tree.profiles.some((p) => p.servers.length)) return "No server matches.";
  if (tree.profiles.length) return "No servers are configured. Add one with hermes-mcp add.";
  return "Nothing is running. A server shows here once an editor starts it with hermes-mcp run or connect.";
}

// The rows are one stop for Tab, which so leads from any of them to the panel. Arrows move among them.
function keepOneTabStop() {
  const links = [...$("rows").querySelectorAll("a")];
  const stop = links.find((link) => link === document.activeElement) ?? links.find((link) => link.ariaCurrent) ?? links[0];
  for (const link of links) {
    const index = link === stop ? 0 : -1;
    if (link.tabIndex !== index) link.tabIndex = index;
  }
}

function item(key, make) {
  if (!items.has(key)) items.set(key, make());
  return items.get(key);
}

const newHeading = ({ heading, name }) => el("li", "profile", ...(heading ? [heading] : [el("span", "muted", "Profile "), name]));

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
  const facts = server.instance ? [`instance of ${server.name}`] : [
    server.transport, server.tools > 0 && plural(server.tools, "tool"), server.replicas && plural(server.replicas, "replica"), server.owner && `on ${server.owner}`,
  ];
  const breaker = server.breakers && `breaker ${server.breakers[0].position} for ${server.breakers.map((b) => b.tool ?? "all tools").join(", ")}`;
  setText(row.note, breaker || (troubled(server) && server.error) || (server.replacing && `replacing: ${server.replacing}`) || facts.filter(Boolean).join(" · "));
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
$("rows").addEventListener("focusin", keepOneTabStop);
$("tree").addEventListener("keydown", (event) => {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!step) return;
  event.preventDefault();
  const stops = [$("filter"), ...$("rows").querySelectorAll("a")];
  stops[stops.indexOf(event.target) + step]?.focus();
});
