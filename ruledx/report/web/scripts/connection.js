// Calling the server, and marking the page as stale if it does not answer or was replaced.

const PATIENCE_MS = 3000;
const title = document.title;
const silent = new Set(); // the routes whose last call failed or is overdue
let replaced = false;

/** Fetch a route, with POST if there are `values`. Throws if no response arrives. */
async function call(route, values, signal) {
  const response = await fetch(`/api/form/${route}`, {
    method: values ? "POST" : "GET",
    headers: { "Content-Type": "application/json", "Ruledx-Edition": byId("form").dataset.edition },
    body: values && JSON.stringify({ values }),
    signal,
  });
  // A server without this route is another program, or another version.
  replaced = [404, 412].includes(response.status);
  showStaleness();
  return response;
}

/** A route's JSON, or null. A late answer is still awaited, since the server may only be busy. */
async function answerTo(route, values) {
  const note = (isSilent) => (silent[isSilent ? "add" : "delete"](route), showStaleness());
  const overdue = setTimeout(note, PATIENCE_MS, true);
  const answer = await call(route, values).then((response) => response.json()).catch(() => null);
  clearTimeout(overdue);
  note(!answer || replaced);
  return replaced ? null : answer;
}

function showStaleness() {
  const stale = replaced || silent.size > 0;
  document.body.classList.toggle("stale", stale);
  document.title = stale ? `Stale: ${title}` : title;
  byId("replaced").hidden = !replaced;
  byId("silent").hidden = replaced || !stale;
}
