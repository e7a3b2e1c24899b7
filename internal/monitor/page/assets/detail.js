// The panel of one server.

import { toolItem } from "./tools.js";
import { $, clock, count, drawTimeline, duration, el, fill, latency, plural, setFigures, setState, setText, troubled } from "./view.js";

// showServer draws a row of the tree, with its detail and tools once they have come.
export function showServer(tree, { row, detail, tools, goneAt }) {
  // A field that the detail leaves out is empty now, whatever the row says.
  const server = detail ?? row;
  $("gone").hidden = !goneAt;
  $("detail").classList.toggle("gone", Boolean(goneAt));
  if (goneAt) return setText($("gone"), `${row.instance ? "This instance of " : ""}${row.name} was stopped or removed at ${clock(goneAt)}. This is how it last stood.`);
  const now = Date.parse(tree.now);
  const since = Date.parse(server.since);
  setText($("name"), server.name);
  setState($("state"), server);
  setText($("facts"), [
    server.instance && `instance ${server.instance}`,
    row.heading,
    server.transport,
    server.revision && `MCP ${server.revision}`,
    server.pid && `pid ${server.pid}`,
    server.replicas && plural(server.replicas, "replica"),
    server.owner && `on ${server.owner}`,
    server.required && "required",
    since > 0 && `${server.state} for ${duration(now - since)}`,
    server.retryAt && `next try in ${duration(Math.max(Date.parse(server.retryAt) - now, 0))}`,
  ].filter(Boolean).join(" · "));
  showWaits(server, now);

  $("problem").hidden = !server.error;
  $("problem").dataset.tone = troubled(server) ? "bad" : "";
  // A traceback would push its own last line, and the next step, out of view.
  const long = isLong(server.error);
  const first = server.error?.split("\n")[0];
  setText($("error"), long ? `${first} …${first.startsWith(server.gist) ? "" : `\n${server.gist}`}` : server.error ?? "");
  $("long-error").hidden = !long;
  setText($("whole-error"), long ? server.error : "");
  fill($("next"), server.next ? [server.next] : [], (next) => el("span", "", el("strong", "", "Next: "),
    ...next.split("`").map((part, i) => (i % 2 ? el("code", "", part) : part))));

  const toolErrors = server.toolErrors ?? 0;
  setFigures($("figures"), [
    ["Calls", count(server.calls)],
    ["Failures", count(server.failures + toolErrors), "", toolErrors && `${count(toolErrors)} from tools`],
    ["Average latency", latency(server.latencyNs)],
    ["Memory", server.memoryBytes ? `${count(Math.round(server.memoryBytes / 2 ** 20))} MiB` : "–"],
    ["In flight", count(server.inFlight)],
    ["Queued", count(server.queued)],
    ["Restarts", count(server.restarts)],
    ["Breaker", server.breaker === "closed" && server.breakers ? "partly open" : server.breaker || "–", server.breakers ? "bad" : ""],
  ]);

  drawTimeline($("timeline"), row.timeline, tree);
  setText($("from"), clock(tree.from));
  fill($("events"), (server.events ?? []).toReversed(), eventItem);

  const warnings = (server.warnings ?? []).map((text) => [text, server.advice?.[text] ?? ""]);
  $("warned").hidden = !warnings.length;
  fill($("warnings"), warnings, ([text, advice]) => el("li", "", text, el("p", "muted", advice)));

  $("logged").hidden = server.transport !== "stdio";
  const elsewhere = server.owner && server.owner !== server.node;
  showStderr(elsewhere ? `It is on node ${server.owner}, whose own page shows it.` : (server.stderr ?? []).join("\n"));

  setText($("tool-count"), count(server.tools));
  const withheld = (server.withheld ?? []).map(({ tool, reason }) => ({ tool, description: reason, withheld: true }));
  fill($("tools"), [...withheld, ...(tools ?? [])], (tool) => toolItem(tool));
}

const isLong = (cause = "") => cause.split("\n").length > 4;

// showWaits says why calls are refused or held up, and for how long.
function showWaits(server, now) {
  const until = (breaker) => {
    const left = Date.parse(breaker.until) - now;
    return left > 0 ? `Calls are refused for ${duration(left)} more, until ${clock(breaker.until)}.` : "The next call decides whether it closes.";
  };
  const waits = (server.breakers ?? []).map((b) => ["bad", `The breaker is ${b.position} for ${b.tool ?? "all tools"}`, until(b), b.cause]);
  if (server.replacing || server.waitingFor) {
    const calls = (server.waitingFor ?? []).map((call) => `${call.name ?? "a call"}${call.caller ? ` of ${call.caller}` : ""}, sent ${duration(now - Date.parse(call.since))} ago`);
    waits.push(["warning", "Replacing", calls.length ? `It waits for ${calls.join("; ")}.` : "", server.replacing]);
  }
  $("waits").hidden = !waits.length;
  // The times are set apart from the rest, which so stays in place to be selected.
  fill($("waits"), waits.map(([tone, title, , cause]) => [tone, title, cause ?? ""]), ([tone, title, cause]) => {
    const note = el("li", "note", el("h3", "", title), el("pre", "", cause), el("p"));
    note.dataset.tone = tone;
    return note;
  });
  waits.forEach(([, , time], i) => setText($("waits").children[i].lastChild, time));
}

export function clearServer() {
  for (const id of ["events", "warnings", "tools", "next", "waits"]) fill($(id), [], el);
  for (const id of ["stderr", "error", "whole-error", "name", "facts"]) setText($(id), "");
  $("detail").hidden = $("outcome").hidden = $("follow").hidden = true;
}

function eventItem(event) {
  const label = el("span", "event", {
    state: event.state,
    breaker: `breaker ${event.breaker}`,
    relisted: "lists changed",
  }[event.kind] ?? event.kind);
  label.dataset.state = event.kind === "state" ? event.state : "unknown";
  const time = el("time", "muted", clock(event.time));
  time.title = new Date(event.time).toLocaleString();
  const text = [
    event.tool,
    event.kind === "state" && event.pid && `pid ${event.pid}`,
    event.cause && (event.state === "connecting" ? `after: ${event.cause}` : event.cause),
  ].filter(Boolean).join(" · ");
  return el("li", "", time, label, el("span", "cause muted", isLong(event.cause) ? el("strong", "", `${event.gist}\n`) : "", text));
}

// showStderr follows the end. It stands still for a reader who has scrolled up, is selecting
// or points at it, since each new line would push one out at the top.
function showStderr(text) {
  const log = $("stderr");
  const selection = getSelection();
  const reading = log.scrollHeight - log.scrollTop - log.clientHeight >= 8 ||
    (!selection.isCollapsed && log.contains(selection.anchorNode)) || (log.scrollTop > 0 && log.matches(":hover"));
  $("follow").hidden = !reading || text === log.textContent;
  if (reading) return;
  setText(log, text);
  toEnd();
}

function toEnd() {
  $("stderr").scrollTop = $("stderr").scrollHeight;
}

$("follow").addEventListener("click", () => {
  getSelection().removeAllRanges();
  $("follow").hidden = true;
  toEnd();
});
// Its lines wrap anew when it is first shown, and when the window changes.
new ResizeObserver(toEnd).observe($("stderr"));
