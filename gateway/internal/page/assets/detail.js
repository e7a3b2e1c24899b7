// The panel of one server.

import { $, clock, count, drawTimeline, duration, el, fill, latency, setFigures, setState, setText, troubled } from "./view.js";

// showServer draws a row of the tree, with its details and tools once they have come.
export function showServer(tree, row, detail = {}, tools) {
  const server = { ...row, ...detail, ...(detail.name && { error: detail.error, next: detail.next, parkReason: detail.parkReason }) };
  const now = Date.parse(tree.now);
  const since = Date.parse(server.since);
  setText($("name"), server.name);
  setState($("state"), server);
  setText($("facts"), [
    server.instance && `instance ${server.instance}`,
    server.transport,
    server.revision && `MCP ${server.revision}`,
    server.pid && `pid ${server.pid}`,
    server.owner && `on ${server.owner}`,
    server.required && "required",
    since > 0 && `${server.state} for ${duration(now - since)}`,
    server.retryAt && `next try in ${duration(Math.max(Date.parse(server.retryAt) - now, 0))}`,
  ].filter(Boolean).join(" · "));
  $("restart").disabled = server.state === "disabled";

  $("problem").hidden = !server.error;
  $("problem").dataset.tone = troubled(server) ? "bad" : "";
  setText($("error"), server.error ?? "");
  fill($("next"), server.next ? [server.next] : [], (next) => el("span", "", el("strong", "", "Next: "),
    ...next.split("`").map((part, i) => (i % 2 ? el("code", "", part) : part))));

  setFigures($("figures"), [
    ["Calls", count(server.calls)],
    ["Failures", count(server.failures)],
    ["Latency", latency(server.latencyNs)],
    ["Memory", server.memoryBytes ? `${count(Math.round(server.memoryBytes / 2 ** 20))} MiB` : "–"],
    ["In flight", count(server.inFlight)],
    ["Queued", count(server.queued)],
    ["Restarts", count(server.restarts)],
    ["Breaker", server.breaker || "–", server.breaker === "open" ? "bad" : ""],
  ]);

  drawTimeline($("timeline"), row.timeline, tree);
  setText($("from"), clock(tree.from));
  fill($("events"), (server.events ?? []).toReversed(), eventItem);

  const warnings = (server.warnings ?? []).map((text) => [text, server.advice?.[text] ?? ""]);
  $("warned").hidden = !warnings.length;
  fill($("warnings"), warnings, ([text, advice]) => el("li", "", text, el("p", "muted", advice)));

  $("logged").hidden = server.transport !== "stdio";
  showStderr((server.stderr ?? []).join("\n"));

  setText($("tool-count"), count(server.tools));
  const withheld = (server.withheld ?? []).map(({ tool, reason }) => ({ tool, description: reason, withheld: true }));
  fill($("tools"), [...withheld, ...(tools ?? [])], toolItem);
}

export function clearServer() {
  for (const id of ["events", "warnings", "tools", "next"]) fill($(id), [], el);
  for (const id of ["stderr", "error"]) setText($(id), "");
  $("detail").hidden = $("outcome").hidden = true;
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
    event.missed && "some earlier events were missed",
    event.kind === "state" && event.pid && `pid ${event.pid}`,
    event.cause && (event.state === "connecting" ? `after: ${event.cause}` : event.cause),
  ].filter(Boolean).join(" · ");
  const cause = el("span", "muted", text);
  cause.title = text;
  return el("li", "", time, label, cause);
}

function toolItem(tool) {
  const name = el("code", "", tool.tool);
  if (tool.name) name.title = `Clients call it ${tool.name}`;
  const tag = (tool.withheld && "withheld") || (tool.readOnly && "read-only");
  return el("li", "", name, tag ? el("span", "tag", tag) : "", el("p", "muted", tool.description));
}

// showStderr follows the end, unless the reader has scrolled up or is selecting.
function showStderr(text) {
  const log = $("stderr");
  const selection = getSelection();
  if (!selection.isCollapsed && log.contains(selection.anchorNode)) return;
  const atEnd = log.scrollHeight - log.scrollTop - log.clientHeight < 8;
  setText(log, text);
  if (atEnd) log.scrollTop = log.scrollHeight;
}
