// The list of patients and the one that is open. All state is in the address, so every view has a
// link: #patients?show=wrong&rule=R3&q=12&page=2&id=124

const PAGE = 50;
const LONG_LABEL = 8;
// For each kind of group in sections/patients.py: its noun, and the words that follow "Patients".
const KINDS = {
  show: ["filter", "under the filter"],
  flag: ["flag", "flagged"],
  citation: ["class of citation", "with a citation of the class"],
  words: ["check of a reason", "with a winning reason that is"],
  rule: ["rule", "who meet"],
  cited: ["citation of a rule", "for whom a winning vote cited"],
  verified: ["citation of a rule", "with a verified citation of"],
  reason: ["rule", "whose reasons include"],
};

function patientBrowser(store) {
  const { explanation: batch, groups, size } = store.shape;
  const everyone = Array.from({ length: size }, (_, patient) => patient);
  const labels = everyone.map((patient) => store.row(batch.patient, patient));
  const lowered = labels.map((label) => label.toLowerCase());
  const menus = [...document.querySelectorAll(".toolbar select")];
  let state = new URLSearchParams();
  let listed = everyone;
  let page = 0;
  let open = -1;

  /** The current address with `changes`. With no page, the open patient's or the first is shown. */
  function link(changes) {
    const entries = Object.entries({ ...Object.fromEntries(state), page: "", ...changes });
    return `#patients?${new URLSearchParams(entries.filter(([, value]) => value))}`;
  }

  const placeOf = (kind, name) => groups[kind]?.$some.indexOf(name) ?? -1;
  const chosenKinds = () => Object.keys(KINDS).filter((kind) => state.get(kind));

  /** The patients who are in this group; none if the run has no such group. */
  function within(patients, kind, name) {
    if (!name) return patients;
    const place = placeOf(kind, name);
    return place < 0 ? [] : patients.filter((patient) => store.marked(groups[kind], place, patient));
  }

  const narrowed = (patients, but) =>
    chosenKinds().reduce((left, kind) => (kind === but ? left : within(left, kind, state.get(kind))), patients);

  /** The patients with the search text in their label, flags or citation classes. An exact label is first. */
  function search() {
    const query = (state.get("q") ?? "").trim().toLowerCase();
    if (!query) return everyone;
    const has = (text) => text.toLowerCase().includes(query);
    const classes = groups.citation?.$some.slice(0, -1).filter(has) ?? [];
    const citing = new Set(classes.flatMap((name) => within(everyone, "citation", name)));
    const found = everyone.filter((patient) =>
      lowered[patient].includes(query) || citing.has(patient) || store.row(batch.review, patient).some(has));
    const exact = found.findIndex((patient) => lowered[patient] === query);
    return exact > 0 ? [found[exact], ...found.toSpliced(exact, 1)] : found;
  }

  /** Update the filters, each with the number of patients that it would list. */
  function drawFilters(found) {
    const left = narrowed(found, "show");
    for (const button of byId("filters").children) {
      button.setAttribute("aria-pressed", button.value === (state.get("show") ?? ""));
      button.lastElementChild.textContent = count(within(left, "show", button.value).length);
    }
    for (const menu of menus) {
      const left = narrowed(found, menu.name);
      for (const option of [...menu.options].slice(1)) {
        option.text = `${option.value} (${count(within(left, menu.name, option.value).length)})`;
      }
      menu.value = placeOf(menu.name, state.get(menu.name)) < 0 ? "" : state.get(menu.name);
    }
    if (byId("search").value !== (state.get("q") ?? "")) byId("search").value = state.get("q") ?? "";
    fill(byId("chosen"), chosenKinds().map(choice));
  }

  /** The line that describes a chosen filter. It is for print only if the toolbar shows that filter. */
  function choice(kind) {
    const [name, [noun, who]] = [state.get(kind), KINDS[kind]];
    const clear = el("a.screen-only", { href: link({ [kind]: "", id: "" }) }, "Clear");
    if (placeOf(kind, name) < 0) return el("p.caution", `This run has no such ${noun}: ${name}. `, clear);
    const rule = byId(`rule-${name}`);
    return el(kind === "show" || menus.some((menu) => menu.name === kind) ? "p.print-only" : "p",
      `Patients ${who} `,
      rule ? [el("a", { href: `#rules?rule=${encodeURIComponent(name)}` }, name), `: ${rule.querySelector(".when").textContent}`] : name,
      ". ", rule?.querySelector(".presumes") && "It presumes the outcome, so no verdict uses it. ", clear);
  }

  function listRow(patient) {
    const [verdict, risk] = [store.row(batch.verdict, patient), store.row(batch.risk, patient)];
    const marks = store.row(groups.show, patient);
    return el("a.patient", { href: link({ id: labels[patient] }), "aria-current": patient === open },
      el("b", labels[patient]),
      el("span.marks",
        marks.includes("wrong") && el("span.tag.bad", "wrong"),
        marks.includes("review") && el("span.tag.flag", "review")),
      el(`span.said.${side(verdict, batch.outcome)}`, side(verdict, batch.outcome)),
      el("span.number.note", percent(risk)));
  }

  function drawList() {
    const list = byId("list"), hadFocus = list.contains(document.activeElement);
    const shown = listed.slice(page * PAGE, (page + 1) * PAGE);
    fill(list, shown.length ? shown.map(listRow) : el("p.empty", "No patient matches."));
    const range = shown.length ? `${count(page * PAGE + 1)}–${count(page * PAGE + shown.length)}` : "0";
    byId("showing").textContent = `${range} of ${count(listed.length)}`;
    byId("earlier").disabled = page === 0;
    byId("later").disabled = (page + 1) * PAGE >= listed.length;
    const current = list.querySelector("[aria-current=true]");
    if (hadFocus) current?.focus({ preventScroll: true });
    const [top, height] = [current?.offsetTop ?? 0, current?.offsetHeight ?? 0];
    if (top < list.scrollTop || top + height > list.scrollTop + list.clientHeight) list.scrollTop = top - list.clientHeight / 2;
  }

  async function drawPatient(patient) {
    const back = el("a.back.screen-only", { href: link({ id: "", page: page && page + 1 }) }, "← All patients");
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

  /** Make the print layout and the page's title (the PDF's file name) match what is on the screen. */
  function noteWhatShows() {
    if (document.body.dataset.view !== "patients") return;
    const shown = open >= 0 && byId("patient").offsetParent !== null;
    document.body.classList.toggle("list-alone", !shown);
    document.title = shown ? `Patient ${labels[open]} · ${REPORT_TITLE}` : REPORT_TITLE;
  }

  /** Gives the row of the patient who was just closed, if any. */
  async function show(next) {
    const closed = state.has("id") && !next.has("id") ? open : -1;
    state = next;
    const found = search();
    listed = narrowed(found);
    open = labels.indexOf(state.get("id"));
    const asked = parseInt(state.get("page")) || Math.floor(listed.indexOf(open) / PAGE) + 1;
    page = Math.max(1, Math.min(asked, Math.ceil(listed.length / PAGE))) - 1;
    if (!state.has("id")) open = listed[page * PAGE] ?? -1;
    document.body.classList.toggle("patient-open", state.has("id"));
    document.body.classList.remove("list-alone");
    noteWhatShows();
    drawFilters(found);
    drawList();
    await drawPatient(open);
    return document.body.matches(".list-alone") ? byId("list").children[listed.indexOf(closed) - page * PAGE] : undefined;
  }

  function step(by) {
    const patient = listed[listed.indexOf(open) + by];
    if (patient !== undefined) location.replace(link({ id: labels[patient] }));
  }

  byId("list").classList.toggle("long-labels", labels.some((label) => label.length > LONG_LABEL));
  const choose = (kind, name) => { location.hash = link({ [kind]: name, id: "" }); };
  byId("search").oninput = ({ target }) => show(rewrite(link({ q: target.value, id: "" })));
  for (const button of byId("filters").children) button.onclick = () => choose("show", button.value);
  for (const menu of menus) menu.onchange = () => choose(menu.name, menu.value);
  byId("earlier").onclick = () => { location.hash = link({ page }); };
  byId("later").onclick = () => { location.hash = link({ page: page + 2 }); };
  addEventListener("resize", noteWhatShows);
  addEventListener("keydown", (event) => {
    const busy = event.target.matches("input, select") || event.ctrlKey || event.metaKey || event.altKey;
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
