// The calls: the latest few above the servers, and all of them in a view of their own.

import { api, poller, Refused } from "./api.js";
import { $, bytes, clockOrDay, count, duration, el, placeInOrder, plural, setText } from "./view.js";

const latest = 4;
const items = new Map(); // the list's items, by id
let had = {}; // the query and the count of the list that is drawn

const whole = () => location.hash === "#calls";

export const refreshCalls = poller(300, async (signal) => {
  // A call that is open is being read, and must stay where it is.
  const paused = whole() && $("call-list").querySelector("[open]");
  $("paused").hidden = !paused;
  const filter = whole() ? { q: $("call-filter").value, ...($("failed").checked && { failed: "" }) } : {};
  const query = String(new URLSearchParams(filter));
  const same = query === had.query && whole() === had.whole;
  if (paused && same) return;
  const calls = await api(`calls?${query}${same ? `&read=${had.read}` : ""}`, { signal });
  if (!calls) return;
  had = { query, whole: whole(), read: calls.read };
  showCalls(calls, Boolean(filter.q?.trim()) || "failed" in filter);
}, (error) => {
  had = {};
  if (error instanceof Refused || error instanceof TypeError) return; // The tree's poller says so.
  showNote(`The calls cannot be read: ${error.message}`);
});

function showCalls({ list, more, off }, filtered) {
  const wanted = new Map();
  for (const call of whole() ? list : list.slice(0, latest)) {
    const key = `${call.id} ${call.time}`; // Ids begin again with the gateway.
    wanted.set(key, items.get(key) ?? callItem(call));
  }
  items.clear();
  for (const [key, item] of wanted) items.set(key, item);
  placeInOrder($("call-list"), wanted.values());
  if (off) showNote("No history is kept here.");
  else if (!list.length) showNote(filtered ? "No call matches." : "No calls yet.");
  else showNote(whole() && more ? `And ${count(more)} earlier. hermes-mcp calls shows all that are kept.` : "");
}

function showNote(text) {
  $("call-note").hidden = !text;
  setText($("call-note"), text);
}

export function clearCalls() {
  had = {};
  items.clear();
  $("call-list").replaceChildren();
}

function callItem(call) {
  const outcome = el("span", "state", (call.event ?? call.outcome).replaceAll("_", " "));
  outcome.dataset.state = call.event ? "backoff" : call.failed ? "parked" : "ready";
  const name = call.tool ?? call.name ?? call.method;
  const what = el("span", "what", el("strong", "", call.server ?? ""), " ", el("code", "", name), " ", el("span", "muted", call.gist ?? ""));
  const who = el("span", "who", el("span", "tag", call.via), call.clientName ?? call.token ?? "");
  const row = el("summary", "call", el("time", "muted", clockOrDay(call.ended)), who, what, el("span", "number", call.event ? "" : duration(call.durationMs)), outcome);
  const facts = [
    ["Began", new Date(call.time).toLocaleString()],
    ["Profile", call.profile],
    ["Instance", call.instance],
    ...(call.event ? [] : [
      ["Asked for", `${call.method} ${call.name ?? ""}`],
      ["Client", [call.clientName, call.client, call.token && `token ${call.token}`].filter(Boolean).join(" · ")],
      ["In the queue", duration(call.queueMs)],
      ["At the server", duration(call.serverMs)],
      ["Result", call.resultBytes && bytes(call.resultBytes)],
    ]),
  ].filter(([, value]) => value).map(([label, value]) => el("div", "", el("dt", "", label), el("dd", "", value)));
  const texts = [
    call.cause,
    call.outcome === "tool_error" && "The tool reported an error. Its words are in its result, and results are never kept.",
    call.argumentsText,
    call.argumentBytes && `${bytes(call.argumentBytes)} of arguments were not kept.`,
    call.lostBefore && `${plural(call.lostBefore, "earlier record")} could not be written.`,
  ].filter(Boolean).map((text) => el("pre", "", text));
  return el("li", "", el("details", "", row, el("dl", "", ...facts), ...texts));
}

$("call-filter").addEventListener("input", refreshCalls);
$("failed").addEventListener("change", refreshCalls);
// The short list has no room for an open call, which goes on in the view of all.
$("call-list").addEventListener("click", (event) => {
  if (!whole() && event.target.closest("summary")) location.hash = "calls";
});
addEventListener("hashchange", () => {
  if (!whole()) for (const open of $("call-list").querySelectorAll("[open]")) open.open = false;
});
