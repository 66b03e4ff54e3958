// The list of patients and the one that is open. All state is in the address, so every view has a
// link: #patients?show=wrong&rule=R3&q=12&id=124

const PAGE = 50;

function patientBrowser(store) {
  const { explanation: batch, filters, holding, size } = store.shape;
  const everyone = Array.from({ length: size }, (_, patient) => patient);
  const labels = everyone.map((patient) => store.row(batch.patient, patient));
  const lowered = labels.map((label) => label.toLowerCase());
  let state = new URLSearchParams();
  let listed = everyone;
  let page = 0;
  let open = -1;

  function link(changes) {
    const entries = Object.entries({ ...Object.fromEntries(state), ...changes });
    return `#patients?${new URLSearchParams(entries.filter(([, value]) => value))}`;
  }

  const passes = (name) => {
    const place = filters.$some.indexOf(name);
    return (patient) => place < 0 || store.marked(filters, place, patient);
  };

  /** Those that match the search and the rule, with an exact match of the label first. */
  function search() {
    const query = (state.get("q") ?? "").trim().toLowerCase();
    const rule = holding.$some.indexOf(state.get("rule"));
    const flagged = (patient) => store.row(batch.review, patient).some((flag) => flag.toLowerCase().includes(query));
    const found = everyone.filter((patient) =>
      (rule < 0 || store.marked(holding, rule, patient)) && (lowered[patient].includes(query) || flagged(patient)));
    const exact = found.findIndex((patient) => lowered[patient] === query);
    return exact > 0 ? [found[exact], ...found.toSpliced(exact, 1)] : found;
  }

  function drawFilters(found) {
    for (const button of byId("filters").querySelectorAll("button")) {
      button.setAttribute("aria-pressed", button.value === (state.get("show") ?? ""));
      button.lastElementChild.textContent = count(found.filter(passes(button.value)).length);
    }
    const rule = byId(`rule-${state.get("rule")}`);
    byId("chosen-rule").hidden = !rule;
    if (rule) fill(byId("chosen-rule"),
      "Patients who meet ", el("b", state.get("rule")), `: ${rule.querySelector(".when").textContent} `,
      el("a", { href: link({ rule: "" }) }, "Clear"));
    if (byId("search").value !== (state.get("q") ?? "")) byId("search").value = state.get("q") ?? "";
  }

  function listRow(patient) {
    const [verdict, risk] = [store.row(batch.verdict, patient), store.row(batch.risk, patient)];
    const marks = store.row(filters, patient);
    return el("a.patient", { href: link({ id: labels[patient] }), "aria-current": patient === open },
      el("b", labels[patient]),
      el("span.marks",
        marks.includes("wrong") && el("span.tag.bad", "wrong"),
        marks.includes("review") && el("span.tag.flag", "review")),
      el(`span.said.${side(verdict, batch.outcome)}`, side(verdict, batch.outcome)),
      el("span.number.note", percent(risk)));
  }

  function drawList() {
    const hadFocus = byId("list").contains(document.activeElement);
    const shown = listed.slice(page * PAGE, (page + 1) * PAGE);
    fill(byId("list"), shown.length ? shown.map(listRow) : el("p.empty", "No patient matches."));
    const range = shown.length ? `${count(page * PAGE + 1)}–${count(page * PAGE + shown.length)}` : "0";
    byId("showing").textContent = `${range} of ${count(listed.length)}`;
    byId("earlier").disabled = page === 0;
    byId("later").disabled = (page + 1) * PAGE >= listed.length;
    const current = byId("list").querySelector("[aria-current=true]");
    if (hadFocus) current?.focus({ preventScroll: true });
    const { scrollTop, clientHeight } = byId("list");
    const top = current?.offsetTop ?? 0;
    if (top < scrollTop || top > scrollTop + clientHeight - 40) byId("list").scrollTop = top - clientHeight / 2;
  }

  async function drawPatient(patient) {
    const back = el("a.back.screen-only", { href: link({ id: "" }) }, "← All patients");
    if (patient < 0) {
      const absent = state.has("id") && el("p.empty", `This run has no patient ${state.get("id")}.`);
      return fill(byId("patient"), back, absent);
    }
    const it = await store.explanation(patient);
    if (patient !== open) return;
    const own = `#patients?${new URLSearchParams({ id: it.patient })}`;
    const heading = el("h2", { tabindex: -1 }, `Patient ${it.patient}`);
    fill(byId("patient"), back,
      el("div.between", heading, el("a.note.screen-only", { href: own }, "Link to this patient")),
      renderExplanation(it));
    // On a phone the patient takes the list's place, so the focus has to follow.
    if (!byId("list").offsetParent) heading.focus({ preventScroll: true });
  }

  function show(next) {
    state = next;
    const found = search();
    listed = found.filter(passes(state.get("show")));
    open = state.has("id") ? labels.indexOf(state.get("id")) : (listed[0] ?? -1);
    page = Math.floor(Math.max(0, listed.indexOf(open)) / PAGE);
    document.body.classList.toggle("patient-open", state.has("id"));
    drawFilters(found);
    drawList();
    drawPatient(open);
  }

  function step(by) {
    const patient = listed[listed.indexOf(open) + by];
    if (patient !== undefined) location.replace(link({ id: labels[patient] }));
  }

  byId("search").oninput = ({ target }) => {
    history.replaceState(null, "", link({ q: target.value, id: "" }));
    show(new URLSearchParams(location.hash.split("?")[1]));
  };
  byId("filters").onclick = ({ target }) => {
    const button = target.closest("button");
    if (button) location.hash = link({ show: button.value, id: "" });
  };
  byId("earlier").onclick = () => { page--; drawList(); };
  byId("later").onclick = () => { page++; drawList(); };
  addEventListener("keydown", (event) => {
    const busy = event.target.matches("input") || event.ctrlKey || event.metaKey || event.altKey;
    if (busy || document.body.dataset.view !== "patients") return;
    const arrows = byId("list").contains(event.target) ? { ArrowDown: 1, ArrowUp: -1 } : {};
    const by = { j: 1, k: -1, ...arrows }[event.key];
    if (by) step(by);
    else if (event.key === "/") byId("search").focus();
    else return;
    event.preventDefault();
  });
  return show;
}
