// The selected decision.

function drawDetail(decision, basis, impact) {
  const text = (column) => read(decision, column);
  const prose = (heading, column) => text(column) && section(heading, textBlock(text(column)));
  const users = usersOf(decision);
  const hasFailed = decision.cells.success === false;
  const content = element(
    "div.sheet",
    drawHeading(decision),
    hasFailed && drawOutcome(decision),
    drawSources(decision),
    drawHistory(decision),
    prose("The user said", "userSaid"),
    drawOptions(decision),
    prose("Rationale", "rationale"),
    prose("Model's reasoning", "reasoning"),
    !hasFailed && drawOutcome(decision),
    drawArtifacts(decision),
    basis.size + impact.size + users.size > 0 &&
      element(
        "div.pair",
        drawLinked("basis", decision.restsOn, basis),
        drawLinked("impact", decision.dependents, new Set([...users.keys(), ...impact]), users),
      ),
    drawCorrecting(decision),
    drawContext(decision),
    drawRecord(decision),
  );
  for (const anchor of content.querySelectorAll("a")) anchor.removeAttribute("tabindex");
  byId("detail").replaceChildren(content);
  byId("detail").scrollTop = 0;
}

function drawHeading(decision) {
  const actor = read(decision, "actor");
  const question = titleOf(decision);
  const permalink = element("a.number", { href: `#${decision.id}`, title: "Link to this decision" }, nameOf(decision));
  const facts = [
    typeName(decision),
    actor && [decision.corrects ? "corrected by " : "by ", element("bdi", marked(oneLine(actor)))],
    isTimed && moment(decision.time),
  ];
  return element(
    "div.heading",
    element(
      "p.facts",
      permalink,
      facts.filter(Boolean).map((fact) => element("span", fact)),
      stamps(decision),
    ),
    element("h2", textBlock(question, question.length > 200 ? "prose" : "question")),
    drawSpent(decision),
  );
}

/** In a row the call follows "desk calls", so on its own that heading needs the tool's name. */
function titleOf(decision) {
  const [question, tool] = [read(decision, "question"), toolOf(decision)];
  if (read(decision, "speech") !== "call" || !tool) return question;
  return `${question}${question.endsWith(" calls") ? "" : ":"} ${oneLine(tool)}`;
}

const TIMINGS = ["model took", "tool took", "took"];

/** The time, tokens and money that the decision took. */
function drawSpent(decision) {
  const facts = read(decision, "facts");
  const { tokensIn, cost } = decision.cells;
  const spent = [
    ...TIMINGS.map((name) => facts?.has(name) && `${name} ${facts.get(name)}`),
    tokensIn !== undefined && tokensInWords(decision),
    cost,
  ].filter(Boolean);
  return (
    spent.length > 0 &&
    element(
      "p.facts.spent",
      spent.map((words) => element("span", words)),
    )
  );
}

function drawOptions(decision) {
  const { confidence, asks } = decision.cells;
  const choice = read(decision, "choice");
  const alternatives = read(decision, "alternatives") ?? [];
  const meter = confidence !== undefined && [
    element("meter", { value: confidence, low: LOW_CONFIDENCE, optimum: 1, "aria-label": "Confidence" }),
    element("span", `${percent(confidence)} confident`),
  ];
  const style = read(decision, "type") === "tool_invocation" ? "code" : "prose";
  const call = callOf(decision);
  const body = call ? [element("code.callee", marked(call.tool)), drawValue(call.given)] : textBlock(choice, style);
  const chosen = element("div.chosen", element("div.label", element("span", asks ? "Answer" : "Chosen"), meter), body);
  if (!alternatives.length) return chosen;
  const others = paged("div.others", alternatives, (option) => textBlock(option), 6);
  const label = element("div.label", counted(alternatives.length, asks ? "option" : "alternative"));
  return element("div.pair.options", chosen, element("div.alternatives", label, others));
}

/** The choice of a model's call is a shortened form of the tool and arguments in its metadata. */
function callOf(decision) {
  const metadata = read(decision, "metadata");
  const [tool, given] = [pick(metadata, "tool"), pick(metadata, "arguments")];
  // A correction in words may have inherited the arguments that it replaces.
  if (decision.corrects && !pick(metadata, "corrected")) return false;
  return isText(tool) && given?.size && read(decision, "choice").startsWith(`${tool}(`) && { tool, given };
}

function drawOutcome(decision) {
  const { success, hasOutcome } = decision.cells;
  const note = read(decision, "outcomeNote");
  if (!hasOutcome) {
    const running = "No result yet. It is still running, unless its process has stopped.";
    if (decision.isRunning) return section("Outcome", element("p.notice.running", running));
    if (note) return section("Outcome", element("p.notice.unsure", note));
    const doubt = "No outcome was recorded, so it is not known whether this step took effect.";
    return decision.cells.mayHaveRun && section("Outcome", element("p.notice.unsure", doubt));
  }
  const [result, error] = [read(decision, "result"), read(decision, "error")];
  const verdict =
    note || success === undefined
      ? element("span.aside", note ?? read(decision, "setback") ?? "success not stated")
      : badge(success ? "succeeded" : "failed", success ? "Succeeded" : failureOf(decision));
  const isUntimed = decision.cells.ran === undefined && decision.took > 0;
  return section(
    ["Outcome", verdict, isUntimed && element("span.aside", `after ${duration(decision.took)}`)],
    error && element("div.panel.error", textBlock(error, "code")),
    result !== undefined && element("div.panel", drawValue(result)),
  );
}

function drawArtifacts(decision) {
  function draw(artifact) {
    const about = ["artifact_type", "content_hash"].map((name) => artifact.get(name)).filter(Boolean);
    const path = element("code", marked(artifact.get("artifact_path")));
    return element("div.artifact", path, element("span.quiet", marked(about.join(" · "))));
  }
  const artifacts = read(decision, "artifacts");
  return artifacts && section("Artifacts", paged("div.panel", artifacts, draw, 10));
}

/** Those that used its values come first. Then direct links and lasting effects, and the rest by nearness. */
function drawLinked(relation, direct, all, users = new Map()) {
  const near = new Set(direct);
  const urgent = (other) =>
    relation === "impact" && other.flags.some((flag) => ["irreversible", "effect", "uncertain"].includes(flag));
  const rank = (other) => (users.has(other) ? 0 : near.has(other) || urgent(other) ? 1 : 2);
  const order = relation === "basis" ? -1 : 1;
  const sorted = [...all].sort((one, other) => rank(one) - rank(other) || order * (one.place - other.place));
  const mention = (other) =>
    element(
      other.dimmed ? "a.mention.dimmed" : "a.mention",
      { href: `#${other.id}`, title: visible(oneLine(read(other, "question"))) },
      element("span.number", nameOf(other)),
      element("span.choice", oneLine(read(other, "choice"))),
      loudFlags(other).map((flag) => badge(flag)),
    );
  const draw = (other) =>
    users.has(other) ? element("div.user", mention(other), drawUse(users.get(other))) : mention(other);
  const heading = relation === "basis" ? "Rests on" : "What rests on it";
  const content = all.size
    ? paged("div", sorted, draw, Math.min(Math.max(users.size, 3), 8))
    : element("p.quiet", "Nothing");
  const part = section(
    [element(`span.${relation}`, icon(relation)), heading, element("span.aside", number(all.size))],
    content,
  );
  part.id = relation;
  return part;
}

function drawRecord(decision) {
  const digest = read(decision, "digest");
  const record = new Map([
    ["id", decision.id],
    ["recorded", new Date(decision.recorded).toISOString()],
    ...Array.from(read(decision, "facts") ?? []).filter(([name]) => !TIMINGS.includes(name)),
    ...(digest ? [["context hash", `sha256:${digest}…`]] : []),
    ...(read(decision, "snapshot") ?? []),
  ]);
  const metadata = read(decision, "metadata");
  if (callOf(decision)) for (const shown of ["tool", "arguments"]) metadata.delete(shown);
  const reason = !decision.corrects && read(decision, "reason");
  return [
    reason && section("Reason for the correction", textBlock(reason)),
    metadata?.size > 0 && section("Metadata", drawValue(metadata)),
    section("Record", drawValue(record, (fact) => textBlock(asText(fact), "code"))),
  ];
}
