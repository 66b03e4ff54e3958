// The served page: sends the form's values to the API, and shows what comes back.

const inputs = [...document.querySelectorAll("[data-column]")];
const sliderOf = (input) => input.parentElement.querySelector("[type=range]");
let edits = 0;
let following = false;
let asking = false;

async function post(path) {
  const values = Object.fromEntries(inputs.map((input) => [input.dataset.column, input.value]));
  try {
    const headers = { "Content-Type": "application/json" };
    return await (await fetch(path, { method: "POST", headers, body: JSON.stringify({ values }) })).json();
  } catch {
    return { error: "The server does not answer. Start `ruledx serve` again." };
  }
}

function showProblems({ error, fields = {} }) {
  for (const input of inputs) {
    const problem = Object.hasOwn(fields, input.dataset.column) ? fields[input.dataset.column] : "";
    input.ariaInvalid = problem ? "true" : null;
    byId(`${input.id}-problem`).textContent = problem;
  }
  byId("problem").textContent = error ?? "";
}

/** One request at a time, however fast a slider moves, and the last is for the final values. */
async function follow() {
  edits++;
  if (following) return;
  following = true;
  try {
    while (!(await update("/api/explain")));
  } finally {
    following = false;
  }
}

/** Shows the answer, unless the values changed while it was awaited. Returns whether it did. */
async function update(path) {
  const turn = edits;
  const answer = await post(path);
  if (turn === edits) showAnswer(answer, path);
  return turn === edits;
}

function showAnswer(answer, path) {
  showProblems(answer);
  // After an error the old verdict is removed, because it is for other values.
  if (answer.error && path === "/api/explain") fill(byId("result"));
  if (answer.error) return fill(byId("status"));
  fill(byId("result"), renderExplanation(answer, { withValues: false }));
  fill(byId("status"),
    el(`b.${side(answer.verdict, answer.outcome)}`, screens(answer.verdict, answer.outcome)),
    ` ${answer.model ? "rules' " : ""}${riskText(answer)}`);
}

function setValue(input, value) {
  if (input.value !== value) input.value = value;
  const slider = sliderOf(input);
  if (!slider) return;
  slider.value = value;
  slider.classList.toggle("blank", value.trim() === "" || isNaN(value));
}

function setAll(valueOf) {
  for (const input of inputs) setValue(input, valueOf(input));
  follow();
}

byId("form").oninput = ({ target }) => {
  setValue(target.parentElement.querySelector("[data-column]"), target.value);
  follow();
};
byId("form").onsubmit = (event) => event.preventDefault();
byId("median").onclick = () => setAll((input) => input.parentElement.dataset.median);
byId("clear").onclick = () => setAll(() => "");
byId("ask")?.addEventListener("click", async ({ target }) => {
  if (asking) return;
  const label = target.textContent;
  [asking, target.ariaDisabled, target.textContent] = [true, "true", "Asking…"];
  await update("/api/ask");
  [asking, target.ariaDisabled, target.textContent] = [false, null, label];
});
setAll((input) => input.value);
