// The notices that tie the selected decision to others: its redo, its correction, its reviews and its first occurrence.

function drawHistory(decision) {
  const { supersededBy, corrects, correctedBy, reusedFrom } = decision;
  const [redo, redoes, first] = ["redo", "redoes", "repeats"].map((column) => linked(decision, column));
  const appended = correctedBy.filter((other) => other !== redo && other !== supersededBy);
  return [
    supersededBy && drawSupersession(decision),
    reusedFrom && drawReuse(decision),
    appended.map((other) => drawCorrection("Corrected by", other, other)),
    corrects && drawCorrection("Corrects", corrects, decision),
    redoes &&
      !corrects &&
      !reusedFrom &&
      notice("anew", [lead(redoes.cells.asks ? "Answers" : "Redoes", redoes), quoted(redoes)]),
    first && drawRepeat(decision, first),
    (decision.cells.answers ?? []).map((place) => drawAnswer(decision, decisions[place])),
  ];
}

function notice(flag, words, ...more) {
  return element(`div.notice.${flag}`, element("p", icon(flag), element("span", words)), more);
}

const lead = (words, other) => element("b", words, " ", linkTo(other));
const quoted = (other) =>
  !other.erased && !other.cells.asks && [": ", element("q", marked(oneLine(read(other, "choice")).slice(0, 160)))];

/** Who made a correction, and why. */
function authorship(correction) {
  const [actor, reason] = [read(correction, "actor"), read(correction, "reason")];
  const who = actor && element("span.quiet", element("bdi", marked(oneLine(actor))), reason ? ":" : "");
  return (who || reason) && element("div.authorship", who, reason && textBlock(reason));
}

const drawCorrection = (words, other, correction) =>
  notice("correction", [lead(words, other), quoted(other)], authorship(correction));

/** What superseded a decision may answer another question, so only its own redo is quoted. */
function drawSupersession(decision) {
  const { supersededBy } = decision;
  const [redo, cause] = [linked(decision, "redo"), linked(decision, "cause")];
  if (redo && redo === cause) return drawCorrection("Corrected by", redo, redo);
  if (redo && decision.cells.answers?.includes(redo.place)) return false;
  const words = redo
    ? [lead(redo.reusedFrom ? "Reused in" : "Redone as", redo), quoted(redo)]
    : [element("b", "Superseded, and not redone"), !cause && [". See ", linkTo(supersededBy)]];
  return notice("superseded", words, cause && drawCause(cause));
}

function drawCause(correction) {
  const [actor, reason] = [read(correction, "actor"), read(correction, "reason")];
  const original = correction.corrects ? linkTo(correction.corrects) : "a decision";
  const deed = actor ? [element("bdi", marked(oneLine(actor))), " corrected ", original] : [original, " was corrected"];
  return [
    element("p.cause", element("span", "Because ", deed, " in ", linkTo(correction), reason && ":")),
    reason && textBlock(reason),
  ];
}

function drawReuse(decision) {
  const { reusedFrom, cells } = decision;
  if (cells.kept)
    return notice("unsure", [
      lead("Not run. It was given the result of", reusedFrom),
      ", which had other arguments",
      quoted(reusedFrom),
    ]);
  return notice("reused", [
    lead(`${isCall(decision) ? "No tool" : "Nothing"} ran. Reused from`, reusedFrom),
    quoted(reusedFrom),
  ]);
}

function drawRepeat({ cells: { differs } }, first) {
  const result = differs !== undefined && (differs ? ", with another result" : ", with the same result");
  return notice("repeated", [lead("The same call as", first), result]);
}

function drawAnswer(asked, answer) {
  const [verdict, by] = verdictOf(asked, answer);
  const { waited } = answer.cells;
  const reason = read(answer, "rationale");
  const words = [
    element("b", verdict[0].toUpperCase(), verdict.slice(1), by, " in ", linkTo(answer)),
    waited !== undefined && [", after a wait of ", element("span.unbroken", duration(waited))],
    !isCall(asked) && quoted(answer),
  ];
  return notice("reviewed", words, reason && textBlock(reason));
}
