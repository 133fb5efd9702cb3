// Talk to the dashboard's process.

const TIMEOUT = 15000;

export const storedToken = () => localStorage.getItem("token") ?? "";
export const setToken = (token) => localStorage.setItem("token", token);
export const isToken = async (token) => (await request("run", {}, token)).may_control;

async function request(path, options = {}, token = storedToken()) {
  const headers = {
    "Content-Type": "application/json",
    Authorization: `Bearer ${encodeURIComponent(token)}`,
  };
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
