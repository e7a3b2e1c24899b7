// Requests to whatever serves the page.

const patience = 8000;

// Refused is a token that is not accepted, and Declined a request that provably had no effect.
export class Refused extends Error {}
export class Declined extends Error {}

// api returns nothing if there is nothing new, or if a server has left between two requests.
export async function api(path, { signal, method, token = sessionStorage.token } = {}) {
  signal = AbortSignal.any([AbortSignal.timeout(patience), ...(signal ? [signal] : [])]);
  const response = await fetch(`api/${path}`, { method, signal, headers: { Authorization: `Bearer ${token}` } });
  if (response.status === 401) throw new Refused();
  if (response.status === 404 && path !== "tree" && !method) return undefined;
  if (!response.ok) throw new (response.status < 500 ? Declined : Error)((await response.text()).trim().slice(0, 500) || `HTTP ${response.status}`);
  return response.status === 204 ? undefined : response.json();
}

// poller returns a function that runs step now, in place of one that is running, and then at
// intervals for as long as the tab is signed in and can be seen.
export function poller(interval, step, failed) {
  let round, timer;
  return async function poll() {
    clearTimeout(timer);
    round?.abort();
    if (!sessionStorage.token) return;
    const { signal } = (round = new AbortController());
    try {
      await step(signal);
    } catch (error) {
      if (!signal.aborted) failed(error);
    }
    if (!document.hidden && !signal.aborted) timer = setTimeout(poll, interval);
  };
}
