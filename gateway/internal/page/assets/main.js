// Signs in, polls the gateway, and follows the selection in the URL's fragment.

import { clearServer, showServer } from "./detail.js";
import { clearTree, focusRow, serversOf, showTree } from "./tree.js";
import { $, clock, setText, troubled } from "./view.js";

const interval = 1000;
const patience = 8000;
const wide = matchMedia("(min-width: 1000px)");

class Refused extends Error {}

let tree; // the last that came
let shown = {}; // the selected server: key, row, detail, tools and toolsVersion
let round; // aborts the refresh that is running
let timer;

async function api(path, { signal = AbortSignal.timeout(patience), method } = {}) {
  const response = await fetch(`api/${path}`, { method, signal, headers: { Authorization: `Bearer ${sessionStorage.token}` } });
  if (response.status === 401) throw new Refused("That is not this gateway's admin token.");
  // A server can leave between two requests.
  if (response.status === 404 && path !== "tree" && !method) return undefined;
  if (!response.ok) throw new Error((await response.text()).slice(0, 500) || `HTTP ${response.status}`);
  return response.status === 204 ? undefined : response.json();
}

async function refresh() {
  clearTimeout(timer);
  round?.abort();
  if (!sessionStorage.token) return;
  const mine = (round = new AbortController());
  const signal = AbortSignal.any([mine.signal, AbortSignal.timeout(patience)]);
  try {
    tree = await api("tree", { signal });
    for (const profile of tree.profiles) profile.servers = serversOf(profile);
    setLink(true);
    draw();
    if (shown.row) await refreshServer(shown, signal);
  } catch (error) {
    if (mine.signal.aborted) return;
    if (error instanceof Refused) return signOut(error.message);
    setLink(false);
  }
  if (!document.hidden && !mine.signal.aborted) timer = setTimeout(refresh, interval);
}

async function refreshServer(server, signal) {
  const detail = await api(`server?${server.key}`, { signal });
  const version = [detail?.tools, detail?.since, detail?.events?.findLast((event) => event.kind === "relisted")?.time].join();
  if (version !== server.toolsVersion) server.tools = await api(`tools?${server.key}`, { signal });
  [server.detail, server.toolsVersion] = [detail, version];
  if (server === shown) showServer(tree, server.row, server.detail, server.tools);
}

function draw() {
  const all = tree.profiles.flatMap((profile) => profile.servers);
  const find = (key) => all.find((server) => server.key === key);
  // With room for both, the first problem is shown until the reader chooses.
  const row = find(location.hash.slice(1)) ?? (wide.matches ? find(shown.key) ?? all.find(troubled) ?? all[0] : undefined);
  if (row?.key !== shown.key) {
    shown = { key: row?.key };
    clearServer();
  }
  shown.row = row;
  $("sign-in").hidden = true;
  $("app").hidden = $("sign-out").hidden = false;
  $("app").classList.toggle("open", Boolean(row));
  $("detail").hidden = !row;
  showTree(tree, shown.key);
  if (row) showServer(tree, row, shown.detail, shown.tools);
}

function setLink(live) {
  $("link").hidden = false;
  $("link").dataset.state = live ? "ready" : "parked";
  setText($("link"), live ? "live" : "offline");
  $("offline").hidden = live;
  $("app").classList.toggle("stale", !live);
  if (live) return;
  document.title = "(offline) hermes-mcp";
  setText($("offline"), `The gateway does not answer.${tree ? ` This is how things stood at ${clock(tree.now)}.` : ""} Trying again…`);
}

function signOut(reason = "") {
  sessionStorage.removeItem("token");
  round?.abort();
  [tree, shown] = [undefined, {}];
  clearTree();
  clearServer();
  $("confirm").close();
  for (const id of ["app", "link", "sign-out", "offline"]) $(id).hidden = true;
  document.title = "hermes-mcp";
  setText($("about"), "");
  setText($("refused"), reason);
  $("sign-in").hidden = false;
  $("token").focus();
}

$("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  const token = $("token").value.trim();
  $("token").value = "";
  if (!/^[!-~]+$/.test(token)) return signOut("A token is printable ASCII, without spaces.");
  sessionStorage.token = token;
  refresh();
});
$("sign-out").addEventListener("click", () => signOut());

let doomed; // the server that the dialog asks about
$("restart").addEventListener("click", () => {
  doomed = shown;
  setText($("question"), `Restart ${doomed.row.name}?`);
  $("confirm").showModal();
});
$("cancel").addEventListener("click", () => $("confirm").close());
$("proceed").addEventListener("click", async () => {
  $("confirm").close();
  const { key, row } = doomed;
  const failure = await api(`restart?${key}`, { method: "POST" }).catch((error) => error);
  $("outcome").hidden = false;
  $("outcome").dataset.tone = failure ? "bad" : "";
  setText($("outcome"), failure ? `Restarting ${row.name} failed: ${failure.message}` : `Asked ${row.name} to restart at ${clock(Date.now())}.`);
  refresh();
});

function reselect() {
  if (!tree) return;
  const left = shown.key;
  draw();
  if (!wide.matches && shown.row) $("name").focus();
  else if (!wide.matches) focusRow(left);
  refresh();
}

addEventListener("hashchange", reselect);
wide.addEventListener("change", reselect);
document.addEventListener("visibilitychange", () => document.hidden || refresh());
document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target.matches("input") || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  $("filter").focus();
});

if (sessionStorage.token) refresh();
else signOut();
