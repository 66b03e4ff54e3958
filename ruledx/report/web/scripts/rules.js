// The table of rules. Its order and the chosen rule are in the address:
// #rules?sort=test-held&order=descending&rule=R3

function ruleTable() {
  const rows = [...document.querySelectorAll(".sortable tbody tr")];
  const headers = [...document.querySelectorAll(".sortable [data-sort]")];
  const collator = new Intl.Collator("en", { numeric: true });
  const isNumeric = (header) => header.classList.contains("number");
  let state = new URLSearchParams();

  function sorted(header, descending) {
    const place = header.cellIndex;
    const compare = ({ cells: a }, { cells: b }) => isNumeric(header)
      ? a[place].dataset.value - b[place].dataset.value
      : collator.compare(a[place].textContent, b[place].textContent);
    return rows.toSorted((a, b) => (descending ? compare(b, a) : compare(a, b)));
  }

  /** Gives the chosen rule's row, if any. */
  function show(next) {
    state = next;
    const header = headers.find((each) => each.dataset.sort === state.get("sort"));
    const order = state.get("order") === "descending" ? "descending" : "ascending";
    for (const each of headers) each.ariaSort = each === header ? order : null;
    rows[0]?.parentNode.append(...(header ? sorted(header, order === "descending") : rows));
    const chosen = byId(`rule-${state.get("rule")}`);
    for (const row of rows) row.classList.toggle("chosen", row === chosen);
    fill(byId("no-rule"), state.has("rule") && !chosen && `This run has no such rule: ${state.get("rule")}.`);
    // The Rules tab's link keeps this sort order.
    const kept = header ? `?${new URLSearchParams({ sort: header.dataset.sort, order })}` : "";
    document.querySelector("nav [href^='#rules']").setAttribute("href", `#rules${kept}`);
    return chosen;
  }

  const change = (changes) => rewrite(`#rules?${new URLSearchParams({ ...Object.fromEntries(state), ...changes })}`);
  for (const header of headers) {
    header.querySelector("button").onclick = () => {
      const descending = header.ariaSort ? header.ariaSort === "ascending" : isNumeric(header);
      show(change({ sort: header.dataset.sort, order: descending ? "descending" : "ascending" }));
    };
  }
  for (const row of rows) {
    row.onclick = ({ target }) => { if (target.closest("a")) change({ rule: row.id.slice("rule-".length) }); };
  }
  return show;
}
