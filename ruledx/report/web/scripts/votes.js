// The language model's part of an explanation: its citations as checked, its votes and its prompt.

function modelCards({ model, outcome }) {
  const message = ({ role, content }) => [el("div.note", role), el("pre", content)];
  return [
    model.rejected.length > 0 && card("Rejected citations", folded(model.rejected.map(citationRow), RULES_SHOWN)),
    card("The model's votes",
      el("p.note", "The words are the model's own. Only its citations are checked."),
      model.votes.map((vote, place) => voteRow(vote, place, outcome)),
      el("details.vote.prompt", el("summary", el("b", "The exact prompt")), model.prompt.map(message))),
  ];
}

function citationRow({ text, rule, verified, status, note, similarity }) {
  const mapped = rule !== null && rule !== text;
  return el("div.citation",
    el(`span.tag.${verified ? "good" : "bad"}`, status),
    el("span",
      el("code", text), mapped && ` → ${rule}`,
      mapped && similarity !== null && el("span.note", ` similarity ${similarity.toFixed(2)}`),
      note && el("div.note", note)));
}

function voteRow(vote, place, outcome) {
  const reply = ({ text, problem }) => [
    el("div.note", problem ? `Raw reply, not used: ${problem}` : "Raw reply"), el("pre", text)];
  return el("details.vote",
    el("summary",
      el("b", `Vote ${place + 1}`), " ",
      el(`span.tag.${side(vote.outcome, outcome)}`, vote.outcome ?? "no vote"), " ",
      el("span", vote.reason)),
    vote.citations.map(citationRow),
    vote.replies.map(reply));
}
