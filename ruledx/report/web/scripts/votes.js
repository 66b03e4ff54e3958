// The language model's part of an explanation: its words and citations as checked, its votes and its prompt.

function reasonCard({ text, statements, summary }, values) {
  return card("The model's reason",
    el("p.words", direction(text, values), marked(text, statements)), faults(statements), el("p.note", summary));
}

/** A reason runs right to left if most of its letters do, not counting column names and values. */
function direction(text, values) {
  const names = values.flatMap(({ column, value }) => [column, value]).filter((name) => typeof name === "string" && name.search(RIGHT_TO_LEFT) >= 0);
  const own = names.reduce((rest, name) => rest.replaceAll(name, ""), text);
  const others = own.replace(RIGHT_TO_LEFT, "").match(/\p{L}/gu)?.length ?? 0;
  return { dir: (own.match(RIGHT_TO_LEFT) ?? []).join("").length > others ? "rtl" : "ltr" };
}

/** The text, with each checked statement marked. `start` counts code points, as Python does. */
function marked(text, statements) {
  const letters = Array.from(text), nodes = [];
  let reached = 0;
  for (const { text: said, start, check, note } of statements) {
    const end = start + Array.from(said).length;
    if (letters.slice(start, end).join("") !== said) continue; // a long reply may have been cut
    nodes.push(letters.slice(reached, start).join(""), el(`mark.${check}`, tooltip(`${check}: ${note}`), said));
    reached = end;
  }
  return [nodes, letters.slice(reached).join("")];
}

function faults(statements) {
  return statements.filter(({ check }) => check === "false").map(({ text, note }) =>
    el("div.fault", el("span.tag.bad", "false"), " ", el("q", el("span", text)), ": ", el("span", note)));
}

function modelCards(it) {
  const { model } = it;
  const message = ({ role, content }) => [el("div.note", role), el("pre", content)];
  return [
    model.rejected.length > 0 && card("Citations that were not verified", folded(model.rejected.map(citationRow), RULES_SHOWN)),
    card("The model's votes",
      el("p.note", "The words are the model's own. Only those that are underlined were checked."),
      model.votes.map((vote, place) => voteRow(vote, `Vote ${place + 1}`, it)),
      model.follow_up && voteRow(model.follow_up, "Follow-up, not counted", it),
      el("details.vote.prompt", el("summary", el("b", "The exact prompt")),
        model.prompt.length ? model.prompt.map(message) : el("p.note", "The transcript does not hold it."))),
  ];
}

/** Only a citation in `model.rejected` has `rule_text`, and only there are votes shown. */
function citationRow({ text, rule, rule_text, verified, status, note, similarity, votes }) {
  const facts = [
    rule !== null && rule !== text && `read as ${rule}`,
    note,
    rule !== text && similarity !== null && `similarity ${similarity.toFixed(2)}`,
    rule_text !== undefined && citedBy(votes),
  ].filter(Boolean);
  return el("div.citation",
    el("span", el(`span.tag.${verified ? "good" : "bad"}`, status)),
    el("span",
      el("code", text), " ", el("span.note", facts.join(" · ")),
      rule_text && el("div.note", `${rule}: ${rule_text}`)));
}

const citedBy = (votes) => `cited by ${votes} ${votes === 1 ? "vote" : "votes"}`;

function voteRow(vote, name, { outcome, values }) {
  const reply = ({ text, problem }) => [
    el("div.note", problem ? `Raw reply, not used: ${problem}` : "Raw reply"), el("pre", text)];
  return el("details.vote",
    el("summary",
      el("b", name), " ",
      el(`span.tag.${side(vote.outcome, outcome)}`, vote.outcome === null ? "no vote" : screens(vote.outcome, outcome)), " ",
      vote.check === "false" && el("span.tag.bad", "false statement"),
      el("span", direction(vote.reason, values), vote.reason ? marked(vote.reason, vote.statements) : vote.replies.at(-1)?.problem)),
    faults(vote.statements),
    vote.citations.map(citationRow),
    vote.replies.map(reply));
}
