// A tool as the page shows it, and the search for tools.

import { api, poller } from "./api.js";
import { keyOf } from "./tree.js";
import { $, count, el, fill, setText } from "./view.js";

export function toolItem(tool, withServer) {
  const heading = el("p", "", el("code", "", tool.name ?? tool.tool));
  if (tool.withheld || tool.readOnly) heading.append(el("span", "tag", tool.withheld ? "withheld" : "read-only"));
  if (tool.name && !tool.name.endsWith(tool.tool)) heading.append(el("span", "of muted", ` its server calls it ${tool.tool}`));
  if (withServer) {
    const server = el("a", "", tool.of.server);
    server.href = `#${keyOf(tool.of)}`;
    heading.append(el("span", "of muted", " of ", server, tool.of.profile === "default" ? "" : ` in ${tool.of.profile}`));
  }
  const parameters = (tool.parameters ?? []).map((p) => el("li", "",
    el("code", "", p.name, el("span", "muted", `${p.required ? "" : "?"}: ${p.type}${p.default ? ` = ${p.default}` : ""}`)), " ", el("span", "muted", p.description ?? "")));
  return el("li", "", heading, el("p", "description", tool.description), parameters.length ? el("ul", "parameters", ...parameters) : "");
}

export const refreshSearch = poller(3000, async (signal) => {
  if (location.hash !== "#tools") return;
  const { list, more } = await api(`search?${new URLSearchParams({ q: $("search").value })}`, { signal });
  fill($("found"), list, (tool) => toolItem(tool, true));
  const none = $("search").value.trim() ? "No tool matches." : "No tools are on offer. A server's are known once it has started.";
  const note = list.length ? more && `And ${count(more)} more. Add a word to narrow the search.` : none;
  $("search-note").hidden = !note;
  setText($("search-note"), note || "");
}, () => {}); // The tree's poller says when the page is offline.

export function clearSearch() {
  fill($("found"), [], el);
}

$("search").addEventListener("input", refreshSearch);
