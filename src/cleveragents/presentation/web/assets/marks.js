// The marks that a decision can carry, and their badges.

const LOW_CONFIDENCE = 0.5;

const FLAGS = {
  failed: { label: "Failed", test: (decision) => decision.cells.success === false && !decision.reusedFrom },
  unsure: { label: "Low confidence", test: (decision) => decision.cells.confidence < LOW_CONFIDENCE },
  waiting: { label: "Waiting", test: (decision) => (decision.cells.asks || decision.cells.held) && !decision.supersededBy },
  irreversible: { label: "Irreversible", test: (decision) => decision.cells.irreversible },
  effect: { label: "Not undone", test: (decision) => decision.cells.effect },
  reused: { label: "Reused", test: (decision) => decision.reusedFrom },
  correction: { label: "Correction", test: (decision) => decision.corrects },
  superseded: { label: "Superseded", test: (decision) => decision.supersededBy },
};

function badge(flag, ...words) {
  return element(`span.badge.${flag}`, { title: FLAGS[flag]?.label }, icon(flag), element("span", words));
}

const percent = (share) => (share > 0 && share < 0.001 ? "<0.1%" : `${+(share * 100).toFixed(1)}%`);
const nameOf = (decision) => (decision.erased ? "a decision that is gone" : `#${decision.sequence}`);
const linkTo = (decision) =>
  decision.erased ? nameOf(decision) : element("a", { href: `#${decision.id}`, tabindex: -1 }, nameOf(decision));

function badges(decision) {
  const words = {
    failed: () => read(decision, "setback") ?? "failed",
    unsure: () => percent(decision.cells.confidence),
    waiting: () => "waiting",
    irreversible: () => "irreversible",
    effect: () => decision.cells.effect,
    reused: () => (decision.reusedFrom.erased ? "reused" : ["reused from ", linkTo(decision.reusedFrom)]),
    correction: () => (decision.corrects.erased ? "correction" : ["corrects ", linkTo(decision.corrects)]),
    superseded: () => (decision.supersededBy.erased ? "superseded" : ["see ", linkTo(decision.supersededBy)]),
  };
  return [...decision.flags.map((flag) => badge(flag, words[flag]())), ...caveatBadges(decision)];
}

/** The ways in which a decision is not a whole, fresh answer, short of having failed. */
function caveatBadges(decision) {
  const notRun = !decision.flags.includes("failed") && read(decision, "setback");
  const caveats = [notRun, ...(read(decision, "caveats") ?? [])].filter(Boolean);
  return caveats.map((words) => element("span.badge.unsure", icon("unsure"), element("span", words)));
}

function addLegend() {
  const meanings = {
    basis: "The selected decision rests on this one",
    impact: "This one rests on the selected decision",
    failed: "Its outcome was a failure",
    unsure: `Its confidence is under ${percent(LOW_CONFIDENCE)}`,
    irreversible: "Its effect cannot be undone",
    effect: "It is superseded, but it ran, and that is not undone",
    waiting: "It waits for a person's answer",
    reused: "Its value was carried over; nothing ran",
    correction: "It corrects an earlier decision",
    superseded: "It no longer stands",
    chain: "It is the only child of the row above",
  };
  for (const [name, meaning] of Object.entries(meanings)) {
    byId("legend").append(element(`dt.${name}`, icon(name)), element("dd", meaning));
  }
}
