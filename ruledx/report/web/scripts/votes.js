// The language model's part of an explanation: its citations as checked, its votes and its prompt.

function modelCards({ model, outcome }) {
  const message = ({ role, content }) => [el("div.note", role), el("pre", content)];
  return [
    model.rejected.length > 0 && card("Rejected citations", folded(model.rejected.map(citationRow), RULES_SHOWN)),
    card("The model's votes",
      el("p.note", "The words are the model's own. Only its citations are checked."),
      model.votes.map((vote, place) => voteRow(vote, place, outcome)),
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

function voteRow(vote, place, outcome) {
  const reply = ({ text, problem }) => [
    el("div.note", problem ? `Raw reply, not used: ${problem}` : "Raw reply"), el("pre", text)];
  return el("details.vote",
    el("summary",
      el("b", `Vote ${place + 1}`), " ",
      el(`span.tag.${side(vote.outcome, outcome)}`, vote.outcome === null ? "no vote" : screens(vote.outcome, outcome)), " ",
      el("span", vote.reason || vote.replies.at(-1)?.problem)),
    vote.citations.map(citationRow),
    vote.replies.map(reply));
}
