// The small pictures of an explanation. They place numbers that Python computed, and decide nothing.

function riskGauge({ risk, threshold, rules_verdict, outcome }) {
  return el("div.gauge", { "aria-hidden": true },
    el("div.track",
      el("i.band.negative", span(0, threshold)),
      el("i.band.positive", span(threshold, 1)),
      el(`i.dot.${side(rules_verdict, outcome)}`, span(risk))),
    el("div.ends", el("span", "0%"), el("span", "100%")));
}

/** One bar for each outcome, made of the weights of its rules that hold. */
function evidenceBars({ reasons, uncited, against, outcome, sum, points }) {
  const held = [...reasons, ...uncited, ...against].sort((a, b) => b.weight - a.weight);
  const longest = Math.max(sum.for_positive, -sum.for_negative) || 1;
  const bar = (label, total) => {
    const rules = held.filter((rule) => rule.outcome === label && rule.weight > 0);
    const piece = (rule) => el("span",
      { style: `width:${(100 * rule.weight) / longest}%`, ...tooltip(`${rule.id}: ${rule.when}`) },
      el("span", rule.id));
    const size = points ? signed(Math.sign(total) * rules.reduce((all, rule) => all + rule.points, 0), 0) : signed(total);
    return el(`div.evidence.${side(label, outcome)}`,
      el("div.between", el("span", `For screening ${side(label, outcome)}`), el("b.number", rules.length ? size : "none")),
      el("div.stack", rules.map(piece)));
  };
  return [bar(outcome.positive, sum.for_positive), bar(outcome.negative, sum.for_negative)];
}

/** The training range as a line, the part of it that a condition covers, and the patient on it. */
function rangeStrip({ low, high, range, value, measured }) {
  if (!range) return null;
  const [first, last] = range;
  const share = (number) => (last > first ? (number - first) / (last - first) : 0.5);
  const [from, to] = [share(low ?? -Infinity), share(high ?? Infinity)];
  return el("div.strip", { "aria-hidden": true },
    el("span", short(first)),
    el("div.track", el("i.band", span(from, to)), measured && typeof value === "number" && el("i.dot", span(share(value)))),
    el("span", short(last)));
}

function shapBars({ lightgbm, values }) {
  const byColumn = new Map(values.map((entry) => [entry.column, entry]));
  const sorted = lightgbm.shap.toSorted((a, b) => Math.abs(b.log_odds) - Math.abs(a.log_odds));
  const longest = 2 * Math.abs(sorted[0]?.log_odds ?? 0) || 1;
  return sorted.map(({ column, log_odds }) => {
    const end = 0.5 + log_odds / longest;
    return el(`div.shap.${log_odds > 0 ? "positive" : "negative"}`,
      el("span", column, " ", el("span.note", valueText(byColumn.get(column)))),
      el("div.axis", el("i", span(Math.min(0.5, end), Math.max(0.5, end)))),
      el("span.number", signed(log_odds)));
  });
}

const short = (number) => String(Math.abs(number) >= 1000 ? Math.round(number) : +number.toPrecision(3));
