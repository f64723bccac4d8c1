// The marks that a decision can carry, and their badges.

const LOW_CONFIDENCE = 0.5;

/** A `quiet` mark has a filter and no badge, since whole runs carry it. */
const FLAGS = {
  failed: { label: "Failed", test: ({ cells }) => cells.failed },
  invented: { label: "Invented value", test: ({ cells }) => cells.invented },
  doubtful: { label: "May have run", test: ({ cells, isRunning }) => cells.mayHaveRun && !isRunning },
  running: { label: "No result yet", test: ({ isRunning }) => isRunning },
  unknown: { label: "Outcome unknown", quiet: true, test: ({ cells, isRunning }) => cells.unknown && !isRunning },
  repeated: { label: "Repeated call", test: ({ cells }) => cells.repeats !== undefined },
  unsure: { label: "Low confidence", test: ({ cells }) => cells.confidence < LOW_CONFIDENCE },
  waiting: { label: "Waiting", test: ({ cells, supersededBy }) => (cells.asks || cells.held) && !supersededBy },
  reviewed: { label: "Approvals", test: ({ cells }) => cells.answers },
  irreversible: { label: "Irreversible", test: ({ cells }) => cells.irreversible },
  effect: { label: "Took effect", test: ({ cells }) => cells.effect && cells.success },
  uncertain: { label: "Effect unknown", test: ({ cells }) => cells.effect && !cells.success },
  stands: { label: "Still stands", test: ({ cells }) => cells.outlasts !== undefined },
  reused: { label: "Reused", test: (decision) => decision.reusedFrom },
  anew: { label: "Ran anew", test: ({ cells }) => cells.anew },
  correction: { label: "Correction", test: (decision) => decision.corrects },
  superseded: { label: "Superseded", test: (decision) => decision.supersededBy },
};

const loudFlags = (decision) => decision.flags.filter((flag) => !FLAGS[flag].quiet);

function badge(flag, ...words) {
  return element(`span.badge.${flag}`, { title: FLAGS[flag]?.label }, icon(flag), element("span", words));
}

const warning = (...words) => element("span.badge.unsure", icon("unsure"), element("span", words));
const percent = (share) => (share > 0 && share < 0.001 ? "<0.1%" : `${+(share * 100).toFixed(1)}%`);
const nameOf = (decision) => (decision.erased ? "a decision that is gone" : `#${decision.sequence}`);
const linkTo = (decision) =>
  decision.erased ? nameOf(decision) : element("a", { href: `#${decision.id}`, tabindex: -1 }, nameOf(decision));

/** The decision whose place is in a cell, if the cell is filled. */
const linked = (decision, column) => decisions[decision.cells[column]];
const isCall = (decision) => read(decision, "type") === "tool_invocation";

function toolOf(decision) {
  const tool = isCall(decision) && pick(read(decision, "metadata"), "tool");
  return isText(tool) && tool;
}

const capitalised = (words) => words[0].toUpperCase() + words.slice(1);

function tokensInWords({ cells: { tokensIn, tokensOut, tokensCached } }) {
  const cached = tokensCached ? ` (${number(tokensCached)} cached)` : "";
  return `${counted(tokensIn, "token")} in${cached}, ${number(tokensOut)} out`;
}

/** A call is reviewed in one of the library's own words. A question or a pause gets any answer. */
function verdictOf(asked, answer) {
  const actor = read(answer, "actor");
  return [
    isCall(asked) ? oneLine(read(answer, "choice")) : "answered",
    actor && [" by ", element("bdi", oneLine(actor))],
  ];
}

function supersessionOf(decision) {
  const [redo, cause] = [linked(decision, "redo"), linked(decision, "cause")];
  if (redo?.reusedFrom) return ["reused in ", linkTo(redo)];
  if (redo) return [redo.corrects || decision.cells.asks ? "see " : "redone as ", linkTo(redo)];
  if (cause) return ["not redone, see ", linkTo(cause)];
  return decision.supersededBy.erased ? "superseded" : ["superseded, see ", linkTo(decision.supersededBy)];
}

/** The marks on a row. */
function badges(decision) {
  const { cells, reusedFrom, corrects } = decision;
  const words = {
    failed: () => read(decision, "setback") ?? "failed",
    invented: () => (cells.invented > 1 ? `${cells.invented} invented` : "invented"),
    doubtful: () => read(decision, "setback") ?? "may have run",
    running: () => "no result yet",
    repeated: () => ["repeats ", linkTo(linked(decision, "repeats")), cells.differs && ", other result"],
    unsure: () => percent(cells.confidence),
    waiting: () => "waiting",
    reviewed: () => verdictOf(decision, decisions[cells.answers.at(-1)]),
    irreversible: () => "irreversible",
    effect: () => cells.effect,
    uncertain: () => cells.effect,
    stands: () => "still stands",
    reused: () => (reusedFrom.erased ? "reused" : ["reused from ", linkTo(reusedFrom)]),
    anew: () => "ran anew",
    correction: () => (corrects.erased ? "correction" : ["corrects ", linkTo(corrects)]),
    superseded: () => supersessionOf(decision),
  };
  const draw = (flag) =>
    flag === "reused" && cells.kept ? warning("not run; result of ", linkTo(reusedFrom)) : badge(flag, words[flag]());
  return [...loudFlags(decision).map(draw), ...caveatBadges(decision)];
}

/** The marks in the heading of the selected decision, where notices below give the particulars. */
function stamps(decision) {
  const answer = decisions[decision.cells.answers?.at(-1)];
  const labels = { failed: failureOf(decision), reviewed: answer && capitalised(verdictOf(decision, answer)[0]) };
  const draw = (flag) =>
    flag === "reused" && decision.cells.kept ? warning("Not run") : badge(flag, labels[flag] ?? FLAGS[flag].label);
  return [...loudFlags(decision).map(draw), ...caveatBadges(decision)];
}

const failureOf = (decision) => (read(decision, "setback") === "blocked" ? "Blocked" : "Failed");

/** The ways in which a decision is not a whole, fresh answer, short of having failed. */
function caveatBadges(decision) {
  const { failed, mayHaveRun } = decision.cells;
  const notRun = !failed && !mayHaveRun && read(decision, "setback");
  return [notRun, ...(read(decision, "caveats") ?? [])].filter(Boolean).map((words) => warning(words));
}

function addLegend() {
  const meanings = {
    basis: "The selected decision rests on this one",
    impact: "This one rests on the selected decision",
    failed: "Its outcome was a failure",
    invented: "It holds an id or an address that nobody gave the model",
    doubtful: "It has no outcome, and its tool may have run",
    running: "In the viewer: it began within the last hour, and the run still waits for its result",
    unknown: "Nothing says whether it worked",
    repeated: "The same call was made before",
    reviewed: "A person approved, edited, rejected or answered it",
    unsure: `Its confidence is under ${percent(LOW_CONFIDENCE)}`,
    irreversible: "Its effect cannot be undone",
    effect: "It is superseded, but it took effect",
    uncertain: "It is superseded, but it ran or may have, and its effect is unknown",
    stands: "The latest re-run came after it, and did not do it again",
    waiting: "It waits for a person's answer",
    reused: "Its value was carried over; nothing ran",
    anew: "A later run did this step, and did not reuse it",
    correction: "It corrects an earlier decision",
    superseded: "It no longer stands",
    chain: "It is the only child of the row above",
  };
  for (const [name, meaning] of Object.entries(meanings)) {
    byId("legend").append(element(`dt.${name}`, icon(name)), element("dd", meaning));
  }
}
