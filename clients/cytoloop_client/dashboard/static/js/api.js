// Talk to the dashboard's process.

const TIMEOUT = 15000;

export function setToken(token) {
  localStorage.setItem("token", token);
}

/** Take the token out of the address, where it would be copied along with a link. */
export function adoptToken() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (!token) return;
  setToken(token);
  history.replaceState(null, "", location.pathname);
}

async function request(path, options = {}) {
  const token = encodeURIComponent(localStorage.getItem("token") ?? "");
  const headers = { "Content-Type": "application/json", Authorization: `Bearer ${token}` };
  const signal = AbortSignal.timeout(TIMEOUT);
  const response = await fetch(`api/${path}`, { headers, signal, ...options });
  if (!response.ok) throw new Error(await response.text());
  return response.status === 204 ? null : response.json();
}

export const get = (path, query = {}) => request(`${path}?${new URLSearchParams(query)}`);

export const post = (path, body = {}) =>
  request(path, { method: "POST", body: JSON.stringify(body) });

/**
 * Run a task again and again, never twice at once.
 * Returns a function that cuts the current pause short.
 */
export function poll(task, period) {
  let wake = () => {};
  let hurried = false;
  (async () => {
    for (;;) {
      const due = performance.now() + period;
      hurried = false;
      await task().catch(reportError);
      if (hurried) continue;
      await new Promise((resolve) => {
        wake = resolve;
        setTimeout(resolve, due - performance.now());
      });
    }
  })();
  return () => {
    hurried = true;
    wake();
  };
}
