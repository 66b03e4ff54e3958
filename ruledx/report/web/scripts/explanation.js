// One patient's explanation, as `ruledx explain --json` gives it. The report and the served page
// both show it with renderExplanation.

const SHAP_SHOWN = 12;
const RULES_SHOWN = 10;
const UNJUDGED_SHOWN = 3;

function side(label, outcome) {
  if (label === null) return "undecided";
  return label === outcome.positive ? "positive" : "negative";
}

const screens = (label, outcome) => (label === null ? "Undecided" : `Screens ${side(label, outcome)}`);
const riskText = ({ risk, threshold }) => `risk ${percent(risk)}, threshold ${percent(threshold)}`;

function valueText({ value, unit, note, measured }) {
  if (value === null) return "missing";
  return [value, measured && unit, note && `(${note})`].filter((part) => part === 0 || part).join(" ");
}

function renderExplanation(it, { withValues = true } = {}) {
  const rules = (group) => it[group].length > 0 &&
    el(`div.rules.${group}`, el("h3", it.titles[group]),
      folded(it[group].map((rule) => ruleRow(rule, it)), group === "unjudged" ? UNJUDGED_SHOWN : RULES_SHOWN));
  return el("div.explanation",
    verdictCard(it),
    it.model?.words && reasonCard(it.model.words, it.values),
    card("Evidence for and against", evidenceBars(it), it.points ? pointsLine(it) : sumLine(it), el("p.change", it.change_text)),
    el("section.card",
      it.reasons.length ? rules("reasons") : [el("h3", it.titles.reasons), el("p.note", "None.")],
      ["uncited", "against", "unjudged"].map(rules),
      it.silent.length > 0 && el("details",
        el("summary", `${it.titles.silent} (${it.silent.length})`), el("p.note", it.silent.join(", ")))),
    it.model && modelCards(it),
    el("div.pair", withValues && valuesCard(it), it.lightgbm && lightgbmCard(it)));
}

const card = (title, ...content) => el("section.card", el("h3", title), content);

/** The first few of `nodes`, and the rest collapsed. */
function folded(nodes, shown) {
  if (nodes.length <= shown + 2) return nodes;
  const rest = el("details", el("summary", `${nodes.length - shown} more`), nodes.slice(shown));
  return [nodes.slice(0, shown), rest];
}

function verdictCard(it) {
  const fact = (name, text) => el("div", el("dt", name), el("dd", text));
  const said = (label) => screens(label, it.outcome);
  return el("section.card.verdict-card",
    el("div",
      el("div.note", "Screening result, not a diagnosis"),
      el(`div.verdict.${side(it.verdict, it.outcome)}`, it.verdict_text),
      el("p.note", it.decided_by)),
    el("div",
      el("div.between.note", el("span", "Risk by the rules"), el("span", `threshold ${percent(it.threshold)}`)),
      el("div.risk", percent(it.risk)),
      riskGauge(it),
      it.risk_note !== "" && el("p.note", it.risk_note)),
    el("dl",
      it.truth !== null && fact("Truth", `${it.outcome.name} = ${it.truth}`),
      it.model && [fact("Votes", it.model.tally), fact("Rules alone", said(it.rules_verdict))],
      it.lightgbm && fact("LightGBM", `${said(it.lightgbm.verdict)}: ${riskText(it.lightgbm)}`)),
    it.review.length > 0 && el("p.caution", el("b", "Review: "), it.review.join("; ")));
}

const term = (figure, name) => el("div", el("b.number", figure), el("span.note", name));

function sumLine({ sum, threshold }) {
  return el("div.sum",
    term(signed(sum.base), `${sum.base_name} ${percent(1 / (1 + Math.exp(-sum.base)))}`),
    term(signed(sum.for_positive + sum.for_negative), "the weights above"),
    sum.for_limits !== 0 && term(signed(sum.for_limits), "left open by a limit"),
    term(`= ${signed(sum.total)}`, "log-odds in all"),
    term(signed(sum.threshold), `threshold ${percent(threshold)}`));
}

function pointsLine({ points: { total, positive_from }, risk, sum, outcome, reasons, uncited, against }) {
  const held = [...reasons, ...uncited, ...against].reduce((all, rule) => all + (rule.outcome === outcome.positive ? 1 : -1) * rule.points, 0);
  return el("div.sum",
    sum.for_limits !== 0 && term(signed(total - held, 0), "left open by a limit"),
    term(total, "points in all"),
    term(percent(risk), "risk at that total"),
    term(positive_from === null ? "no total" : `${positive_from} or more`, "screens positive"));
}

function ruleRow(rule, { outcome, model }) {
  const remark = model?.verified.find((citation) => citation.rule === rule.id)?.note;
  const condition = (each, place) => el("div.condition",
    el("span", place > 0 && el("span.note", "and "), each.text), el("b", valueText(each)), rangeStrip(each));
  const size = rule.points === null ? `weight ${rule.weight.toFixed(2)}` : `${rule.points} point${rule.points === 1 ? "" : "s"}`;
  return el(`div.rule.${side(rule.outcome, outcome)}`,
    el("span.tag", rule.id),
    el("div",
      rule.conditions.map(condition),
      el("div.note",
        el("b", `${rule.then}, ${size}`), ` · ${rule.training}`,
        rule.votes > 0 && ` · ${citedBy(rule.votes)}`),
      remark && el("div.note", remark)));
}

function valuesCard({ values }) {
  const line = (entry) => el("tr",
    el("th", { scope: "row" }, entry.column, entry.meaning !== "" && entry.meaning !== entry.column && el("div.note", entry.meaning)),
    el(entry.measured ? "td" : "td.note", valueText(entry)));
  return card("The patient's values", el("table.plain", el("tbody", values.map(line))));
}

function lightgbmCard(it) {
  return card("LightGBM's view",
    el("p.note", `SHAP values, in log-odds from a base of ${signed(it.lightgbm.base)}. ` +
      "Those above zero raise the risk."),
    folded(shapBars(it), SHAP_SHOWN));
}
