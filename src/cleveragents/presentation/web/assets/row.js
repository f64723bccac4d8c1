// One row of the tree or the timeline.

function drawRow(decision, outdent) {
  const relation = ["basis", "impact"].find((name) => list[name].has(decision));
  const opens = isNested() && decision.children.length > 0;
  const closed = opens && list.collapsed.has(decision);
  const [question, choice] = ["question", "choice"].map((column) => oneLine(read(decision, column)));
  const words = () =>
    element(
      "span.words",
      element("span.choice", drawChoice(decision, choice)),
      element("span.asked", marked(question)),
    );
  const ending = [
    closed && element("span.count", `+${number(decision.descendants)}`),
    closed && decision.hiddenFailures > 0 && badge("failed", `${number(decision.hiddenFailures)} inside`),
    ...badges(decision),
    drawAmounts(decision),
  ];
  const row = element(
    "div.row",
    {
      id: `row-${decision.sequence}`,
      role: "treeitem",
      "data-place": decision.place,
      "aria-level": isNested() ? decision.depth + 1 : 1,
      "aria-selected": decision === list.selected,
      "aria-expanded": opens ? !closed : undefined,
      title: visible(`${question}\n${choice}`),
    },
    element("span.relation", relation && icon(relation)),
    element("span.number", String(decision.sequence)),
    list.view === "timeline" ? drawTime(decision) : isNested() && drawBranch(decision, opens, outdent),
    decision.cells.speech === undefined
      ? [drawAgent(decision), words(), ending]
      : drawSpeech(decision, question, ending),
  );
  row.classList.add(read(decision, "type"), ...[relation, decision.dimmed && "dimmed"].filter(Boolean));
  row.style.height = `${decision.height}px`;
  return row;
}

/** Who spoke and what they said, under what the user said before if that is no decision of its own. */
function drawSpeech(decision, heading, ending) {
  const agent = oneLine(read(decision, "agent") ?? "");
  const speaker = (name) =>
    agent && name === heading && name.startsWith(agent)
      ? element("span.who", drawAgent(decision), marked(name.slice(agent.length)), " ")
      : element("span.who", marked(name), " ");
  function wrapped(name, text) {
    const block = element("span.choice.wrapped", speaker(name), marked(paragraph(text)));
    block.style.webkitLineClamp = decision.lines;
    return block;
  }
  if (isSaidToModel(decision)) return [element("span.speech", wrapped(heading, spoken(decision))), ending];
  const userSaid = read(decision, "userSaid");
  const line = element("span.choice", speaker(heading), drawChoice(decision, oneLine(spoken(decision))));
  return element("span.speech", userSaid && wrapped("user", userSaid), element("span.line", line, ending));
}

/** Only a run with several agents names them. */
function drawAgent(decision) {
  const name = read(decision, "agent");
  return name && element(`bdi.agent.agent-${decision.cells.colour}`, marked(oneLine(name)));
}

const SHORT_PROMPT = 24;
const shortNumber = new Intl.NumberFormat("en", { notation: "compact" }).format;

/** How long the tool or the model took, and the tokens, in two columns. */
function drawAmounts(decision) {
  const { ran, waited, tokensIn, tokensOut } = decision.cells;
  const time = ran ?? waited;
  // Empty columns keep the marks in line, but wrapped text needs the room more.
  if (isSaidToModel(decision) && time === undefined && spoken(decision).length > SHORT_PROMPT) return false;
  const about = waited !== undefined ? "The wait for it" : isCall(decision) ? "The tool's time" : "The model's time";
  const tokens = tokensIn !== undefined && `${shortNumber(tokensIn + tokensOut).toLowerCase()} tok`;
  return [
    element("span.amount.elapsed", { title: about }, time !== undefined && duration(time)),
    element("span.amount.tokens", { title: tokens ? tokensInWords(decision) : undefined }, tokens),
  ];
}

/** A tool's name stands out from its arguments. */
function drawChoice(decision, choice) {
  const call = read(decision, "type") === "tool_invocation" && choice.match(/^([\w.-]+)(\(.*)?$/);
  return call ? [element("b", marked(call[1])), marked(call[2] ?? "")] : marked(choice);
}

function drawBranch(decision, opens, outdent) {
  const indent = Math.max(decision.indent - outdent, 0);
  const guides = element("span.guides");
  guides.style.width = `${Math.min(indent, DEEPEST_INDENT) * INDENT}px`;
  return [
    guides,
    indent > DEEPEST_INDENT && element("span.count", `level ${number(decision.depth + 1)}`),
    element(opens ? "span.twist" : "span.leaf", opens && icon(decision.chained ? "chain" : "open")),
  ];
}

/** The time of day, and a bar placed along the plan's whole duration that lasts as long as the work. */
function drawTime({ place, time, began, took = 0 }) {
  const whole = endTime - startTime || 1;
  const bar = element("i");
  bar.style.left = `${100 * (isTimed ? (began - startTime) / whole : place / decisions.length)}%`;
  bar.style.width = `${(100 * took) / whole}%`;
  if (!isTimed) return element("span.track", bar);
  const title = `${duration(time - startTime)} after the start`;
  return [
    element("time", whole < 60_000 ? `+${duration(time - startTime)}` : clock(time)),
    element("span.track", { title }, bar),
  ];
}
