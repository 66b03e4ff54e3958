// The Ask button. Closing a question's connection cancels the question.

const STOPPED = "Nothing more is sent for it.";
let question = null;
let answered = null; // the model's verdict, while it is on the page

function tell(text, isFault = false) {
  byId("asked").textContent = text;
  byId("asked").className = isFault ? "fault" : "";
  byId("cancel").hidden = !text;
  byId("cancel").textContent = question ? "Cancel" : "Close";
}

async function ask() {
  if (question) return;
  if (replaced || silent.size) return tell("Nothing was sent, because this page is stale.", true);
  begin();
  const { signal } = question, started = Date.now();
  await following; // otherwise the rules' answer might arrive last and replace the model's
  if (signal.aborted) return;
  if (!shown.explanation) return conclude({ error: `Nothing was sent. ${shown.error ?? "Enter a value first."}` });
  try {
    for await (const line of jsonLines(await call("ask", formValues(), signal))) {
      if (signal.aborted) return;
      if (line.progress) showProgress(line.progress, Math.round((Date.now() - started) / 1000));
      else return conclude(line);
    }
  } catch {} // a cancelled question and a broken connection are both handled below
  if (signal.aborted) return;
  // Keep "asking" in the history's state, since a reload may be what broke the connection.
  end({ keepMark: true });
  tell(`The connection broke before the model answered. ${STOPPED}`, true);
}

async function* jsonLines(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = "", part; !(part = await reader.read()).done; ) {
    const lines = (rest + part.value).split("\n");
    rest = lines.pop();
    yield* lines.map((line) => JSON.parse(line));
  }
}

function showProgress({ replies, queued, failure }, seconds) {
  fill(byId("progress"), `${replies} ${replies === 1 ? "reply" : "replies"} in ${seconds} s`);
  const text = queued ? "Waiting: other questions hold all the requests that --concurrency allows." :
    failure ? `Still asking. A request failed: ${failure}` : "Asking the model…";
  if (text !== byId("asked").textContent) tell(text);
}

function conclude({ explanation, error }) {
  end();
  if (error) return tell(error, true);
  if (!explanation.model) return tell(explanation.decided_by);
  answered = screens(explanation.verdict, explanation.outcome).toLowerCase();
  showResult(explanation);
  tell("The model has answered.");
}

function begin() {
  question = new AbortController();
  history.replaceState("asking", ""); // tells a reloaded page that a question was running
  byId("ask").ariaDisabled = "true";
  showProgress({ replies: 0 }, 0);
}

function end({ keepMark = false } = {}) {
  question.abort();
  question = null;
  if (!keepMark) history.replaceState(null, "");
  byId("ask").ariaDisabled = null;
  fill(byId("progress"));
}

function cancel(why, options) {
  end(options);
  tell(`The question was cancelled${why}. ${STOPPED}`);
}

if (byId("ask")) {
  byId("ask").onclick = ask;
  byId("cancel").onclick = () => (question ? cancel("") : tell(""));
  byId("form").addEventListener("input", () => {
    if (question) cancel(", because a value changed");
    else if (answered) tell(`The model's answer (${answered}) was for the earlier values. Ask again for these.`);
    answered = null;
  });
  addEventListener("pagehide", () => question && cancel(", because you left the page", { keepMark: true }));
  if (history.state === "asking") tell(`A question was cancelled when you left or reloaded the page. ${STOPPED}`);
  history.replaceState(null, "");
}
