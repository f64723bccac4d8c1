// The notices that tie the selected decision to others: its redo, its correction and its first occurrence.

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
    drawRerun(decision),
    decision.flags.includes("stands") && drawStanding(decision),
    first && drawRepeat(decision, first),
    ...drawReviews(decision),
  ];
}

/** Who made a correction, and why. */
function authorship(correction) {
  const [actor, reason] = [read(correction, "actor"), read(correction, "reason")];
  const rows = [actor && ["Who", element("bdi", marked(oneLine(actor)))], reason && ["Why", textBlock(reason)]];
  return (actor || reason) && particulars(rows);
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

const MOST_STEPS_NAMED = 12;

/** On the latest correction that was re-run: what that run did again, and what it did not. */
function drawRerun(correction) {
  if (!correction.cells.wasRerun) return false;
  const since = decisions.slice(correction.place);
  const groups = {
    anew: since.filter(({ cells }) => cells.anew),
    reused: since.filter(({ reusedFrom }) => reusedFrom),
    stands: decisions.filter(({ flags }) => flags.includes("stands")),
  };
  const named = (steps) => [
    steps.slice(0, MOST_STEPS_NAMED).map((step) => [linkTo(step), " "]),
    steps.length > MOST_STEPS_NAMED && `and ${number(steps.length - MOST_STEPS_NAMED)} more`,
  ];
  const rows = Object.entries(groups).map(([flag, steps]) => steps.length > 0 && [FLAGS[flag].label, named(steps)]);
  return notice("anew", element("b", "In the re-run"), particulars(rows));
}

function drawStanding(decision) {
  const correction = linked(decision, "outlasts");
  const words = [". The re-run after ", linkTo(correction), " did not do it again, and reused it if it needed it."];
  return notice("stands", [element("b", "Still stands"), words]);
}
