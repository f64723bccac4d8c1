// The decisions, from the rows that rows.py writes, and the ways in which they are linked.

const ERASED = { erased: true };

const decisions = [];
const decisionsById = new Map();
const roots = [];
let isTimed, startTime, endTime;

const read = (decision, column) => unpack(decision.cells[column]);
const typeName = (decision) => read(decision, "type").replaceAll("_", " ");

function link(decision) {
  const { cells } = decision;
  const at = (place) => (place === undefined ? undefined : (decisions[place] ?? ERASED));
  // Links lead back in time. Only damage makes one that does not, and it could close a loop.
  const earlier = (place) => place < decision.place;
  decision.parent = earlier(cells.parent) ? at(cells.parent) : undefined;
  decision.depth = decision.parent ? decision.parent.depth + 1 : 0;
  decision.parent?.children.push(decision);
  decision.restsOn = [...new Set([cells.parent, ...(cells.dependsOn ?? [])])].filter(earlier).map(at);
  for (const other of decision.restsOn) other.dependents.push(decision);
  decision.supersededBy = at(cells.supersededBy);
  // Superseding a decision does not undo its effect, so an effect is never dimmed.
  decision.dimmed = decision.supersededBy && !cells.effect;
  decision.reusedFrom = at(cells.reusedFrom);
  decision.corrects = at(cells.corrects);
  decision.corrects?.correctedBy?.push(decision);
  if (earlier(cells.inPlaceOf)) decisions[cells.inPlaceOf].replacement = decision;
}

// No record tells a call that is running from one whose process died, so in time the page stops expecting a result.
const LONGEST_CALL = 3_600_000;

/** Whether the run is being followed, has not gone on without this call's result, and was at the call lately. */
function awaitsResult(call) {
  if (!source.isLive || !isTimed || !call.cells.mayHaveRun || call.supersededBy) return false;
  const isLaterTurn = (other) =>
    ["response", "tool_invocation"].includes(read(other, "type")) &&
    !other.cells.nested &&
    other.cells.inPlaceOf === undefined;
  const isRecent = ({ time }) => Date.now() - time < LONGEST_CALL;
  return !call.dependents.some(isLaterTurn) && [call, ...call.dependents].some(isRecent);
}

function setFlags(decision) {
  decision.isRunning = awaitsResult(decision);
  decision.flags = Object.keys(FLAGS).filter((name) => FLAGS[name].test(decision));
}

/** `time` is when a decision was made. Its work began at `began`, and lasted for `took`. */
function setTimes() {
  let recorded = 0;
  for (const decision of decisions) {
    const { cells } = decision;
    decision.recorded = recorded += cells.recorded;
    decision.time = recorded + (cells.stated ?? 0);
    decision.began = decision.time + (cells.began ?? 0);
    decision.took = cells.lasted;
  }
}

/** Takes the cells of every row, after the header is in place. A decision that was here before stays the same object. */
function setDecisions(rows) {
  const before = new Map(decisionsById);
  decisions.length = roots.length = 0;
  decisionsById.clear();
  rows.forEach((cells, place) => {
    const decision = (!decisionsById.has(cells.id) && before.get(cells.id)) || { id: cells.id };
    const sequence = place + (cells.gap ?? 0);
    const links = { children: [], dependents: [], correctedBy: [], replacement: undefined };
    decisions.push(Object.assign(decision, { place, sequence, cells }, links));
    decisionsById.set(decision.id, decision);
  });
  isTimed = document.querySelector("[data-milliseconds]") !== null;
  decisions.forEach(link);
  setTimes();
  decisions.forEach(setFlags);
  for (const decision of decisions) if (!decision.parent) roots.push(decision);
  // A run that was corrected reads as it now went, with what was superseded after it.
  for (const siblings of [roots, ...decisions.map(({ children }) => children)])
    siblings.sort((one, other) => (one.cells.rank ?? 0) - (other.cells.rank ?? 0));
  const moments = decisions.flatMap(({ time, began, took = 0, cells }) => [time, began + took, began, time + (cells.asked ?? 0)]);
  startTime = moments.reduce((least, time) => Math.min(least, time), Infinity);
  endTime = moments.reduce((most, time) => Math.max(most, time), -Infinity);
}

function cellsOf(row) {
  const cells = {};
  row.forEach((cell, column) => cell !== null && (cells[data.columns[column]] = cell));
  return cells;
}

setDecisions(data.rows.map(cellsOf));

const innerSteps = (outer) => outer.children.filter((child) => child.cells.nested);

/** Everything that `decision` rests on, at any distance. Resting on a step's value is resting on those inside it. */
function basisOf(decision) {
  const [found, values] = [new Set([decision]), new Set()];
  const useValue = (step) => {
    if (values.has(step)) return;
    values.add(step);
    found.add(step);
    for (const inner of innerSteps(step)) if (inner.place < decision.place) useValue(inner);
  };
  for (const each of found)
    for (const other of each.restsOn) each.cells.nested && other === each.parent ? found.add(other) : useValue(other);
  found.delete(decision);
  return found;
}

/** Everything that rests on `decision`, at any distance. A step rests on those inside it; they do not on each other. */
function impactOf(decision) {
  const [reached, enclosing] = [new Set([decision]), new Set()];
  for (const each of reached) {
    for (const next of each.dependents) reached.add(next);
    if (each.supersededBy && each !== decision) continue;
    for (let step = each; step.cells.nested && step.parent && !enclosing.has(step.parent); step = step.parent) {
      enclosing.add(step.parent);
      for (const next of step.parent.dependents) if (!next.cells.nested || next.parent !== step.parent) reached.add(next);
    }
  }
  return new Set([...reached, ...enclosing].filter((other) => other !== decision));
}
