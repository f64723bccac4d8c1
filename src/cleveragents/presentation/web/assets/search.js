// Finds the decisions that hold a line or some words, and says where in each.

/** The columns that are searched, in the order of the reading pane, and what a hit in each is called. */
const SEARCHED = {
  question: "Question",
  userSaid: "Said by the user",
  choice: "Choice",
  alternatives: "Alternative",
  rationale: "Rationale",
  reasoning: "Reasoning",
  error: "Error",
  result: "Result",
  artifacts: "Artifact",
  reason: "Reason",
  metadata: "Metadata",
  actor: "Agent",
  agent: "Agent",
  type: "Type",
  id: "Id",
};
const SEEN = "Seen by the model";
const SLICE_MILLISECONDS = 100;
const CONTEXTS_UNPACKED_AT_ONCE = 128;
const MOST_CALLS_IN_A_TURN = 200;

/**
 * A *passage* is {where, text}. `fields` holds each decision's own, and `news` by id those that were new in its context.
 * `state` is "loading", "reading" or "failed" until all contexts are in `news`, and then "whole".
 */
let searchIndex;

function passagesOf(decision) {
  const passages = [];
  function add(where, value) {
    // A value is searched as it is drawn, so a line that was copied from the page is found.
    if (isDict(value)) for (const [name, item] of value) passages.push({ where, text: `${name}: ${asText(item)}` });
    else if (value !== undefined) passages.push({ where, text: asText(value) });
  }
  for (const [column, where] of Object.entries(SEARCHED)) {
    const value = read(decision, column);
    const given = column === "choice" && pick(read(decision, "metadata"), "arguments");
    if (given) add("Call", given);
    if (column === "metadata" && pick(value, "arguments")) value.delete("arguments");
    if (Array.isArray(value) && column !== "result") for (const item of value) add(where, item);
    else add(column === "choice" && read(decision, "type") === "tool_invocation" ? "Call" : where, value);
  }
  return passages;
}

/** The texts of an item, without the stretches that the item which it replaced had too. */
function newTextsIn(item, old) {
  if (!isMessage(item) && !isText(item)) return [toJson(item)];
  const earlier = textsIn(old);
  return textsIn(item)
    .flatMap((text, at) => {
      const news = newPartOf(text, earlier[at]);
      return isText(news) ? news : news.runs.filter(isText);
    })
    .filter((text) => !IMAGE.test(text));
}

/** Fills in `index.news`, pausing after each context. */
function* readContexts(index) {
  const traces = traceContexts();
  let [cache, unpacked] = [];
  function sectionsAt(decision) {
    const { first } = traces.get(decision);
    if (!unpacked.has(first)) unpacked.set(first, sectionsOf(unpack(first.cells.context, cache)));
    return unpacked.get(first);
  }
  for (const [decision, { first, previous }] of traces) {
    if (previous && traces.get(previous).first === first) continue;
    if (index.news.has(decision.id)) continue;
    // Keeping every context unpacked would take memory that grows with the square of the run.
    if (!unpacked || unpacked.size > CONTEXTS_UNPACKED_AT_ONCE) [cache, unpacked] = [new Map(), new Map()];
    const { since, changed } = newsOf(decision, traces, sectionsAt);
    const passages = changed.flatMap(({ name, isList, items, replaced = [] }) =>
      items.map((item, at) => ({
        where: SEEN,
        text: [...newTextsIn(item, replaced[at]), ...(name && !isList ? [name] : [])],
        isResult: messageOf(item)?.role === "tool",
      })),
    );
    const turn = since && { context: contextKey(since), place: traces.get(since).first.place };
    index.news.set(decision.id, { passages, turn });
    yield;
  }
}

/** Reads the contexts in slices, so that typing goes on. `onLater` is called if they take more than one. */
function startIndex(onLater) {
  // While a live run only grows, it keeps its table of values, and what was read of its contexts stays true.
  const news = searchIndex?.table === data.table ? searchIndex.news : new Map();
  const index = (searchIndex = { fields: decisions.map(passagesOf), news, table: data.table, state: "loading" });
  const reader = readContexts(index);
  function readOn() {
    index.state = "reading";
    for (const until = performance.now() + SLICE_MILLISECONDS; performance.now() < until; )
      if (reader.next().done) return (index.state = "whole");
    setTimeout(resume);
  }
  function resume() {
    if (index !== searchIndex || index.isStale) return;
    const before = index.state;
    readOn();
    if (index.state !== before) onLater();
  }
  function fail(error) {
    Object.assign(index, { state: "failed", error });
    if (index === searchIndex) onLater();
  }
  const coming = source.fetchContexts();
  if (coming) coming.then(resume, fail);
  else readOn();
}

/** A passage of a message has several texts. Gives the first that matches. */
const matchIn = ({ text }, pattern) => [text].flat().find((each) => pattern.test(each));

/**
 * The decisions that hold all the patterns, each with the passages that match.
 * A result that the model then saw is one hit, at the call, with the decision that saw it as `seenAt`.
 */
function findAll(patterns) {
  const hits = new Map();
  const holdsAll = (passages) => patterns.every((pattern) => passages.some((each) => matchIn(each, pattern)));
  const holdsAny = (passage) => patterns.some((pattern) => matchIn(passage, pattern));
  const unseen = [];
  for (const decision of decisions) {
    const { passages: news = [], turn } = searchIndex.news.get(decision.id) ?? {};
    const isOfLastTurn = (call) => (hasContext(call) ? contextKey(call) === turn?.context : call.place > turn?.place);
    function isEcho(passage) {
      const repeats = ({ text }) => passage.isResult || passage.text.some((each) => each.includes(text));
      const at = unseen.findLastIndex((hit) => isOfLastTurn(hit.decision) && repeats(hit.outcome));
      if (at >= 0) unseen.splice(at, 1)[0].seenAt = decision;
      return at >= 0;
    }
    const own = searchIndex.fields[decision.place].filter(holdsAny);
    const seen = news.filter((passage) => holdsAny(passage) && !(holdsAll([passage]) && isEcho(passage)));
    const passages = [...own, ...seen];
    if (!holdsAll(passages)) continue;
    const outcome = own.find((each) => [SEARCHED.result, SEARCHED.error].includes(each.where) && holdsAll([each]));
    hits.set(decision, { decision, passages, patterns, outcome });
    if (outcome) unseen.push(hits.get(decision));
    if (unseen.length > MOST_CALLS_IN_A_TURN) unseen.shift();
  }
  return hits;
}

/**
 * What was typed is looked for as a line, and as separate words if that finds nothing or `apart` asks for it.
 * "#12" names a decision by its number. Gives the `hits`, the `pattern` to mark, and whether it found a line.
 */
function search(typed, apart) {
  const words = [...new Set(typed.split(/\s+/))];
  const line = patternOf(typed);
  const hits = findAll([line]);
  const named = decisions.find((decision) => nameOf(decision) === typed);
  if (named && !hits.has(named)) hits.set(named, undefined);
  const hasWords = words.length > 1;
  if (!hasWords || (hits.size && !apart)) return { hits, pattern: line, isLine: hasWords };
  const scattered = findAll(words.map((word) => patternOf(word)));
  return { hits: scattered, pattern: patternOf(...words), isApart: true, lines: hits.size };
}
