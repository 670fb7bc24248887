// Keeps a page up to date by polling. A hidden tab sends no requests.

export function pause(seconds, signal) {
  return new Promise((resolve) => {
    const done = () => {
      clearTimeout(timer);
      signal.removeEventListener("abort", done);
      resolve();
    };
    const timer = setTimeout(done, seconds * 1000);
    signal.addEventListener("abort", done);
  });
}

export async function untilVisible(signal) {
  while (document.hidden && !signal.aborted) await pause(0.3, signal);
}

// Repeats `work` until it returns `false` or the signal aborts. `onError` gets each failure,
// and null after each success.
export async function poll(seconds, signal, work, onError = () => {}) {
  while (!signal.aborted) {
    try {
      const more = await work();
      onError(null);
      if (more === false) return;
    } catch (error) {
      if (signal.aborted) return;
      onError(error);
      if (error.status >= 400 && error.status < 429) return; // asking again would only be refused again
    }
    await pause(seconds, signal);
    await untilVisible(signal);
  }
}

// Does `work` once, and again for as long as the daemon cannot be reached. Returns its result, if it has one.
export async function retrying(signal, work, onError) {
  while (!signal.aborted) {
    try {
      return await work();
    } catch (error) {
      if (signal.aborted) return;
      onError(error);
      if (error.status !== 0) return;
    }
    await pause(2, signal);
  }
}

// Calls `draw` only when the value is new, so that focus, selection and open sections are left alone.
export function whenChanged(draw) {
  let last;
  return (value) => {
    const json = JSON.stringify(value);
    if (json !== last) draw(value);
    last = json;
  };
}
