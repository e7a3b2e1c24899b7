// The Restart button, its question, and what is known of the outcome.

import { api, Declined, Refused } from "./api.js";
import { $, clock, setText } from "./view.js";

let offered; // the server that the panel shows, and how to refresh it
let doomed; // the one that the dialog asks about
let unconfirmed; // a restart that got no answer: its server's key, and how that stood before

const standing = (row) => `${row.restarts} ${row.pid} ${row.since}`;

// offerRestart is told of each change of the panel's server, and of whether the page is live.
export function offerRestart(server, live, refresh) {
  const { key, row, goneAt } = server;
  offered = { key, row, refresh };
  $("restart").disabled = !live || !row || Boolean(goneAt) || row.stopping || row.state === "disabled" || row.state === "stopped";
  if ($("restart").disabled) $("confirm").close();
  if (row && key === unconfirmed?.key && standing(row) !== unconfirmed.before) {
    unconfirmed = undefined;
    say(key, `${row.name} has restarted.`);
  }
}

function say(key, text, tone = "") {
  if (key !== offered.key) return;
  $("outcome").hidden = false;
  $("outcome").dataset.tone = tone;
  setText($("outcome"), text);
}

$("restart").addEventListener("click", () => {
  doomed = offered;
  setText($("question"), `Restart ${doomed.row.name}?`);
  $("confirm").showModal();
});
$("cancel").addEventListener("click", () => $("confirm").close());
$("proceed").addEventListener("click", async () => {
  $("confirm").close();
  const { key, row, refresh } = doomed;
  const before = standing(key === offered.key ? offered.row : row);
  unconfirmed = undefined;
  say(key, `Asking ${row.name} to restart…`);
  const failure = await api(`restart?${key}`, { method: "POST" }).catch((error) => error);
  if (!failure) {
    say(key, `Asked ${row.name} to restart at ${clock(Date.now())}.`);
  } else if (failure instanceof Declined || failure instanceof Refused) {
    say(key, `${row.name} was not restarted. ${failure.message}`, "bad");
  } else {
    unconfirmed = { key, before };
    say(key, `No answer came, so ${row.name} may have restarted or may yet. That will show here.`);
  }
  refresh();
});
