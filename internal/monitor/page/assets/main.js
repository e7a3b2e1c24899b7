// Signs in, polls the tree, and follows the view and the selection in the URL's fragment.

import { api, poller, Refused } from "./api.js";
import { clearCalls, refreshCalls } from "./calls.js";
import { clearServer, showServer } from "./detail.js";
import { offerRestart } from "./restart.js";
import { clearSearch, refreshSearch } from "./tools.js";
import { clearTree, focusRow, serversOf, showTree } from "./tree.js";
import { $, clock, setText, troubled } from "./view.js";

const wide = matchMedia("(min-width: 1000px)");
const byLink = document.body.dataset.signIn === "link";

let tree; // the last that came
let live = false;
let shown = {}; // the selected server: key, row, detail, tools, and goneAt once it has left

const refresh = poller(1000, async (signal) => {
  tree = await api("tree", { signal });
  for (const profile of tree.profiles) profile.servers = serversOf(profile);
  setLive(true);
  draw();
  if (view() === "servers" && shown.row && !shown.goneAt) await refreshServer(shown, signal);
}, (error) => {
  if (!(error instanceof Refused)) setLive(false);
  else signOut(byLink ? "This tab is no longer signed in." : "That is not this gateway's admin token.");
});

function refreshAll() {
  refresh();
  refreshCalls();
  refreshSearch();
}

async function refreshServer(server, signal) {
  const detail = await api(`server?${server.key}`, { signal });
  if (!detail) return;
  if (detail.toolsDigest !== server.detail?.toolsDigest) server.tools = (await api(`tools?${server.key}`, { signal }))?.list;
  server.detail = detail;
  if (server === shown) showServer(tree, server);
}

const view = () => ({ "#calls": "calls", "#tools": "tools" })[location.hash] ?? "servers";

function draw() {
  $("sign-in").hidden = true;
  $("app").hidden = $("views").hidden = $("sign-out").hidden = false;
  select(tree.profiles.flatMap((profile) => profile.servers));
  $("app").classList.toggle("open", Boolean(shown.row));
  $("detail").hidden = !shown.row;
  showTree(tree, shown.key);
  if (shown.row) showServer(tree, shown);
  offerRestart(shown, live, refresh);
}

// select keeps the panel on a server that has left, until the reader chooses another.
function select(all) {
  const find = (key) => all.find((server) => server.key === key);
  const asked = location.hash.slice(1);
  let key = find(asked) || asked === shown.key ? asked : undefined;
  // With room for both, the first problem is shown until the reader chooses.
  if (wide.matches) key ??= shown.key ?? (all.find(troubled) ?? all[0])?.key;
  if (key !== shown.key) {
    shown = { key };
    clearServer();
  }
  const row = find(key);
  shown.row = row ?? shown.row;
  shown.goneAt = row || !key ? undefined : shown.goneAt ?? tree.now;
  const unknown = asked !== key && new URLSearchParams(asked).get("server");
  $("unknown").hidden = !unknown;
  setText($("unknown"), unknown ? `This address names ${unknown}, which is not here now.` : "");
}

function setLive(now) {
  live = now;
  $("link").hidden = false;
  $("link").dataset.state = live ? "ready" : "parked";
  setText($("link"), live ? "live" : "offline");
  $("offline").hidden = live;
  $("app").classList.toggle("stale", !live);
  if (live) return;
  offerRestart(shown, live, refresh);
  document.title = "(offline) hermes-mcp";
  setText($("offline"), `${byLink ? "hermes-mcp ui" : "The gateway"} does not answer.${tree ? ` This is how things stood at ${clock(tree.now)}.` : ""} Trying again…`);
}

function signOut(reason = "") {
  sessionStorage.removeItem("token");
  refreshAll(); // which now only ends what is running
  [tree, shown] = [undefined, {}];
  for (const clear of [clearTree, clearServer, clearCalls, clearSearch]) clear();
  $("confirm").close();
  for (const id of ["app", "views", "link", "sign-out", "offline"]) $(id).hidden = true;
  document.title = "hermes-mcp";
  setText($("about"), "");
  setText($("refused"), reason);
  $("sign-in").hidden = false;
  $("token").focus();
}

// navigate also begins the page. It trades a link's code for the token, and takes it out of the address.
async function navigate() {
  const code = byLink && new URLSearchParams(location.hash.slice(1)).get("code");
  if (code) {
    history.replaceState(null, "", location.pathname);
    const token = await api("sign-in", { method: "POST", token: code }).catch((error) => error);
    if (!(token instanceof Error)) sessionStorage.token = token;
    else if (!sessionStorage.token) return signOut(token instanceof Refused ? "That link has been used." : "hermes-mcp ui does not answer.");
  }
  if (!sessionStorage.token) return signOut();
  $("app").dataset.view = view();
  for (const tab of $("views").children) tab.ariaCurrent = tab.dataset.view === view() ? "page" : null;
  if (tree) {
    const left = shown.key;
    draw();
    if (!wide.matches && shown.row) $("name").focus();
    else if (!wide.matches && view() === "servers") focusRow(left);
  }
  refreshAll();
}

$("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  const token = $("token").value.trim();
  $("token").value = "";
  if (!/^[!-~]+$/.test(token)) return signOut("A token is printable ASCII, without spaces.");
  sessionStorage.token = token;
  navigate();
});
$("sign-out").addEventListener("click", () => signOut());
addEventListener("hashchange", navigate);
wide.addEventListener("change", navigate);
document.addEventListener("visibilitychange", () => document.hidden || refreshAll());
document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target.matches("input") || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  $({ servers: "filter", calls: "call-filter", tools: "search" }[view()]).focus();
});

navigate();
