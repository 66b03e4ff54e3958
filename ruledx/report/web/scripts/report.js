// Moving between the report's sections, and sorting its table of rules.

function sortable(table) {
  const headers = [...table.tHead.lastElementChild.cells];
  const collator = new Intl.Collator("en", { numeric: true });
  for (const [place, header] of headers.entries()) {
    header.querySelector("button").onclick = () => {
      const numeric = header.classList.contains("number");
      const descending = header.ariaSort ? header.ariaSort === "ascending" : numeric;
      const compare = ({ cells: a }, { cells: b }) => numeric
        ? a[place].dataset.value - b[place].dataset.value
        : collator.compare(a[place].textContent, b[place].textContent);
      const rows = [...table.tBodies[0].rows].sort((a, b) => (descending ? compare(b, a) : compare(a, b)));
      table.tBodies[0].append(...rows);
      for (const each of headers) each.ariaSort = null;
      header.ariaSort = descending ? "descending" : "ascending";
    };
  }
}

function route(showPatients) {
  const [name, query] = location.hash.slice(1).split("?");
  const views = [...document.querySelectorAll(".view")];
  const view = views.find((each) => each.dataset.name === name) ?? views[0];
  const moved = document.body.dataset.view !== view.dataset.name;
  const state = new URLSearchParams(query);
  document.body.dataset.view = view.dataset.name;
  document.body.classList.remove("patient-open");
  for (const each of views) each.classList.toggle("away", each !== view);
  for (const tab of document.querySelectorAll("nav a")) {
    tab.ariaCurrent = tab.hash === `#${view.dataset.name}` ? "page" : null;
  }
  if (view.dataset.name === "patients") showPatients.then((show) => show(state));
  if (moved || state.has("id")) scrollTo(0, 0);
}

const showPatients = openStore().then(patientBrowser);
route(showPatients);
addEventListener("hashchange", () => route(showPatients));
document.querySelectorAll("table.sortable").forEach(sortable);

// Collapsed parts are opened for printing.
addEventListener("beforeprint", () => {
  const closed = document.querySelectorAll("details:not([open])");
  for (const each of closed) each.open = true;
  addEventListener("afterprint", () => closed.forEach((each) => { each.open = false; }), { once: true });
});
