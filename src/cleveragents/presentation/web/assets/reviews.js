// What people said to a call, a pause or a question. The call, its review and its edited form each lead to the others.

function drawReviews(decision) {
  const { parent, cells } = decision;
  const original = linked(decision, "inPlaceOf");
  return [
    (cells.answers ?? []).map((place) => drawAnswer(decision, decisions[place])),
    parent?.cells.answers?.includes(decision.place) && isCall(parent) && drawReviewed(parent, decision),
    original && notice("reviewed", lead("In place of", original), drawEdits(original, decision)),
  ];
}

function drawAnswer(asked, answer) {
  const [verdict, by] = verdictOf(asked, answer);
  const { waited } = answer.cells;
  const reason = read(answer, "rationale");
  const words = [
    element("b", capitalised(verdict), by, " in ", linkTo(answer)),
    waited !== undefined && [", after a wait of ", element("span.unbroken", duration(waited))],
    !isCall(asked) && quoted(answer),
  ];
  return notice("reviewed", words, reason && textBlock(reason), drawReplacement(asked, answer));
}

const drawReviewed = (call, review) =>
  notice("reviewed", [lead("Reviews", call), quoted(call)], drawReplacement(call, review));

function drawReplacement(call, review) {
  const { replacement } = call;
  if (!replacement || read(review, "choice") !== "edited") return false;
  return [element("p.cause", element("span", "The edited call is ", linkTo(replacement))), drawEdits(call, replacement)];
}

/** Each argument that differs, down to the single value. Both calls are masked, so two secrets look alike. */
function drawEdits(call, edited) {
  const [before, after] = [call, edited].map(
    (each) => new Map([["tool", toJson(toolOf(each))], ...leavesOf(pick(read(each, "metadata"), "arguments"))]),
  );
  const shown = (json) => (json === undefined ? "nothing" : element("code", marked(oneLine(json))));
  const paths = [...new Set([...before.keys(), ...after.keys()])].filter((at) => before.get(at) !== after.get(at));
  return particulars(paths.map((at) => [at.replace(/^\./, ""), [shown(before.get(at)), " → ", shown(after.get(at))]]));
}

/** Pairs of a path, such as ".items[0].sku", and the JSON of the value there. */
function leavesOf(value, path = "") {
  const inner = isDict(value) || Array.isArray(value) ? [...value.entries()] : [];
  if (!inner.length) return [[path || "arguments", toJson(value)]];
  return inner.flatMap(([key, item]) => leavesOf(item, isDict(value) ? `${path}.${key}` : `${path}[${key}]`));
}
