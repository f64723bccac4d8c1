// Where the selected decision's values came from, and which decisions used its own. sources.py packs them.

const FIRST_SOURCES = 6;

function sourcesOf(decision) {
  return (decision.cells.sources ?? []).map(([value, argument, origin, place, isWhole]) => ({
    value: unpack(value),
    argument: unpack(argument),
    origin,
    giver: decisions[place],
    isWhole,
  }));
}

/** A sentence for each value, in the words of `cleveragents why`. Invented ones come first, and are all shown. */
function drawSources(decision) {
  const all = sourcesOf(decision);
  const invented = all.filter(({ origin }) => origin === "model");
  const ordered = [...invented, ...all.filter(({ origin }) => origin !== "model")];
  const draw = (found) => drawSource(decision, found);
  if (all.length) return paged("div.sources", ordered, draw, Math.min(invented.length, 100) + FIRST_SOURCES);
  const why = data.contexts
    ? "Only ids, addresses, paths and amounts are."
    : "Sources that are no decision are left out with the contexts.";
  return callOf(decision) && element("p.sources.quiet", "No value in this call is traced to a source. ", why);
}

function drawSource(decision, { value, argument, origin, giver, isWhole }) {
  const [name, text] = [argument, value].map((each) => element("code", marked(oneLine(each))));
  const predicate =
    origin === "model"
      ? [element("b", " was invented by the model"), giver && giver !== decision && [" in ", linkToStep(giver)]]
      : [" came from ", giverInWords(origin, giver)];
  const sentence = isWhole ? [name, predicate, ": ", text] : [text, argument && [" in ", name], predicate];
  const mark = origin === "model" ? "invented" : "basis";
  return element(`p.source.${mark}`, icon(mark), element("span", sentence.flat(3)));
}

function giverInWords(origin, giver) {
  if (origin === "prompt") return "the prompt";
  if (origin === "user") return giver ? ["the user in ", linkToStep(giver)] : "the user";
  return giver ? linkToStep(giver) : "a tool's result";
}

function linkToStep(step) {
  const tool = toolOf(step);
  return element("a", { href: `#${step.id}` }, nameOf(step), tool && [" ", element("bdi", oneLine(tool))]);
}

/** The later decisions that took values from this one, each with a function that lists them. */
function usersOf(decision) {
  const taken = (user) => sourcesOf(user).filter(({ giver }) => giver === decision);
  return new Map((decision.cells.usedBy ?? []).map((place) => [decisions[place], () => taken(decisions[place])]));
}

function drawUse(taken) {
  const values = oneLine(
    taken()
      .map(({ value }) => value)
      .join(", "),
  );
  return element("p.use", { title: visible(values) }, "used ", element("code", marked(values)));
}
