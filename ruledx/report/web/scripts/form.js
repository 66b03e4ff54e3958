// The served page's form: sends its values, and shows what the rules make of them.

const STATUS_MS = 2000;
const inputs = [...document.querySelectorAll("[data-column]")];
const sliderOf = (input) => input.parentElement.querySelector("[type=range]");
const formValues = () => Object.fromEntries(inputs.map((input) => [input.dataset.column, input.value]));
let following = null;
let shown = {}; // the rules' last answer

/** Refresh the result. Only one request runs at a time, and the last one has the final values. */
function follow() {
  byId("answer").classList.add("behind");
  following ??= catchUp().finally(() => (following = null));
}

async function catchUp() {
  let values, answer;
  do answer = await answerTo("explain", (values = formValues()));
  while (JSON.stringify(values) !== JSON.stringify(formValues()));
  if (!answer) return;
  shown = { remarks: {}, ...answer };
  showRemarks();
  showResult(shown.explanation);
  byId("answer").classList.remove("behind");
}

function showRemarks() {
  for (const input of inputs) {
    const { kind = "", text = "" } = Object.hasOwn(shown.remarks, input.dataset.column) ? shown.remarks[input.dataset.column] : {};
    const remark = byId(`${input.id}-remark`);
    if (remark.textContent === text) continue;
    [remark.textContent, input.parentElement.dataset.remark] = [text, kind];
    input.ariaInvalid = kind === "problem" ? "true" : null;
    if (input === document.activeElement) keepInSight(input);
  }
}

function showResult(it) {
  const doubted = Object.keys(shown.remarks).filter((name) => shown.remarks[name].kind === "caution");
  if (!it) {
    fill(byId("status"), el("b", shown.error ? "No result: correct a value" : "Enter a value to begin"));
    return fill(byId("result"), shown.error ? el("p.caution", { role: "alert" }, shown.error) :
      el("p.card.invitation", "Enter the values that you have for this patient. The result appears here."));
  }
  fill(byId("status"),
    el(`b.${side(it.verdict, it.outcome)}`, screens(it.verdict, it.outcome), it.model && " by the model"), " ",
    doubted.length > 0 && el("span.tag.flag", `check ${doubted.length === 1 ? "1 value" : `${doubted.length} values`}`), " ",
    el("span.note", `${it.model ? "rules' " : ""}${riskText(it)}`));
  fill(byId("result"), renderExplanation(it, { withValues: false }));
  if (doubted.length) {
    byId("result").querySelector(".verdict-card").prepend(el("p.caution.doubt",
      el("b", "Do not rely on this result yet."), " Check ", doubted.map((name, at) => [at > 0 && ", ", el("bdi", name)]), "."));
  }
}

const keepInSight = (input) => input.parentElement.scrollIntoView({ block: "nearest" });

function setValue(input, value) {
  if (input.value !== value) input.value = value;
  const slider = sliderOf(input);
  if (!slider) return;
  slider.value = value;
  slider.classList.toggle("blank", value.trim() === "" || isNaN(value));
}

function setAll(valueOf) {
  for (const input of inputs) setValue(input, valueOf(input));
  byId("form").dispatchEvent(new Event("input"));
}

/** Poll the server, so that the page notices if it stops or changes while nothing is typed. */
async function watch() {
  const status = await answerTo("status");
  if (status && silent.has("explain")) follow();
  if (status?.requests_left != null) fill(byId("left"), `Requests left: ${count(status.requests_left)}.`);
  setTimeout(watch, STATUS_MS);
}

byId("form").addEventListener("input", ({ target }) => {
  if (target.matches(".field *")) setValue(target.parentElement.querySelector("[data-column]"), target.value);
  follow();
});
// Only Tab scrolls a field into view: scrolling under a pressed mouse button would move the click.
byId("form").onkeyup = ({ key, target }) => key === "Tab" && target.matches("[data-column]") && keepInSight(target);
byId("form").onsubmit = (event) => event.preventDefault();
byId("median").onclick = () => setAll((input) => input.parentElement.dataset.median);
byId("clear").onclick = () => setAll(() => "");
new ResizeObserver(([{ target }]) => document.documentElement.style.setProperty("--bar", `${target.offsetHeight}px`))
  .observe(byId("bar"));
setAll((input) => input.value);
watch();
