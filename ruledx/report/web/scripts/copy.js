// The Copy button of each table: all its rows, as a plain table for Word or a spreadsheet.

function manuscriptTable({ title, columns, rows, numeric, note }) {
  const line = "1pt solid black";
  // `sdnum` (Calc) and `mso-number-format` (Excel) mark a cell as text, not a formula or a date.
  const cell = (tag, borders) => (text, place) => el(tag, {
    align: numeric[place] ? "right" : "left",
    valign: "top",
    sdnum: "1033;0;@",
    style: `mso-number-format:"\\@";padding:1pt 4pt;font-size:9pt;${borders}`,
  }, /[<>=]/.test(text) ? withMarks(text) : text); // only rules get direction marks, so names stay exact
  const header = columns.some(Boolean) && el("thead", el("tr", columns.map(cell("th", `border-top:${line};border-bottom:${line}`))));
  const body = rows.map((row, at) => el("tr", row.map(cell("td", at === rows.length - 1 ? `border-bottom:${line}` : ""))));
  const text = { style: 'mso-number-format:"\\@"' };
  const table = el("table", { cellspacing: 0, cellpadding: 3, width: "100%", style: "border-collapse:collapse" }, header);
  const lines = table.createTBody();
  for (const row of body) lines.append(row);
  return el("div", title !== "" && el("p", text, el("b", inertText(title))), table, note !== "" && el("p", text, el("small", inertText(note))));
}

/** Put ' before text that a spreadsheet would read as a formula, as the CSV files do. */
const inertText = (text) => (/^\s*[=+\-@"]/.test(text) && !/^[+-]\d+(\.\d+)?$/.test(text) ? `'${text}` : text);

function copyTable(table, button) {
  const rows = table.columns.some(Boolean) ? [table.columns, ...table.rows] : table.rows;
  const plain = rows.map((row) => row.map((text) => inertText(text.replace(/\s+/g, " "))).join("\t"));
  const write = (event) => {
    event.clipboardData.setData("text/html", `<meta charset="utf-8">${manuscriptTable(table).innerHTML}`);
    event.clipboardData.setData("text/plain", plain.join("\n"));
    event.preventDefault();
  };
  // Unlike navigator.clipboard, this works at any address, and leaves the HTML as it is.
  document.addEventListener("copy", write);
  getSelection().selectAllChildren(button.parentNode); // some browsers copy only with a selection
  const copied = document.execCommand("copy");
  getSelection().removeAllRanges();
  document.removeEventListener("copy", write);
  return copied;
}

for (const button of document.querySelectorAll("button[data-table]")) {
  const label = button.textContent;
  button.addEventListener("click", () => {
    button.textContent = copyTable(JSON.parse(button.dataset.table), button) ? "Copied" : "The browser refused; use CSV";
    setTimeout(() => (button.textContent = label), 2500);
  });
}
