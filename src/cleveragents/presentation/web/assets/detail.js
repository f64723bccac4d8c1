// The selected decision.

function drawDetail(decision, basis, impact) {
  const text = (column) => read(decision, column);
  const prose = (heading, column) => text(column) && section(heading, textBlock(text(column)));
  const content = element(
    "div.sheet",
    drawHeading(decision),
    drawHistory(decision),
    prose("The user said", "userSaid"),
    drawOptions(decision),
    prose("Rationale", "rationale"),
    prose("Model's reasoning", "reasoning"),
    drawOutcome(decision),
    drawArtifacts(decision),
    basis.size + impact.size > 0 &&
      element(
        "div.pair",
        drawLinked("basis", decision.restsOn, basis),
        drawLinked("impact", decision.dependents, impact),
      ),
    drawContext(decision),
    drawRecord(decision),
  );
  for (const anchor of content.querySelectorAll("a")) anchor.removeAttribute("tabindex");
  byId("detail").replaceChildren(content);
  byId("detail").scrollTop = 0;
}

const failureOf = (decision) => (read(decision, "setback") === "blocked" ? "Blocked" : "Failed");

function drawHeading(decision) {
  const actor = read(decision, "actor");
  const question = read(decision, "question");
  const permalink = element("a.number", { href: `#${decision.id}`, title: "Link to this decision" }, nameOf(decision));
  const facts = [
    typeName(decision),
    actor && ["by ", element("bdi", marked(oneLine(actor)))],
    isTimed && moment(decision.time),
  ];
  const label = (flag) => (flag === "failed" ? failureOf(decision) : FLAGS[flag].label);
  const stamps = [...decision.flags.map((flag) => badge(flag, label(flag))), ...caveatBadges(decision)];
  return element(
    "div.heading",
    element(
      "p.facts",
      permalink,
      facts.filter(Boolean).map((fact) => element("span", fact)),
      stamps,
    ),
    element("h2", textBlock(question, question.length > 200 ? "prose" : "question")),
  );
}

/** What replaced or corrected the decision, and what it corrects. */
function drawHistory(decision) {
  const { supersededBy, corrects, correctedBy, reusedFrom } = decision;
  function notice(flag, lead, other, reason) {
    const choice = !other.erased && [": ", element("q", marked(oneLine(read(other, "choice")).slice(0, 160)))];
    const line = element("p", icon(flag), element("span", element("b", lead, " ", linkTo(other)), choice));
    return element(`div.notice.${flag}`, line, reason && textBlock(reason));
  }
  const reasonOf = (other) => !other.erased && read(other, "reason");
  const appended = correctedBy.filter((other) => other !== supersededBy);
  return [
    supersededBy && notice("superseded", "Superseded by", supersededBy, reasonOf(supersededBy)),
    reusedFrom && notice("reused", `${read(decision, "outcomeNote") ? "No tool" : "Nothing"} ran. Reused from`, reusedFrom),
    appended.map((other) => notice("correction", "Corrected by", other, reasonOf(other))),
    corrects && notice("correction", "Corrects", corrects, reasonOf(decision)),
  ];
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
    if (note) return section("Outcome", element("p.notice.unsure", note));
    const warning = "No outcome was recorded, so it is not known whether this step took effect.";
    return decision.cells.irreversible && section("Outcome", element("p.notice.unsure", warning));
  }
  const [result, error] = [read(decision, "result"), read(decision, "error")];
  const verdict =
    note || success === undefined
      ? element("span.aside", note ?? read(decision, "setback") ?? "success not stated")
      : badge(success ? "succeeded" : "failed", success ? "Succeeded" : failureOf(decision));
  return section(
    ["Outcome", verdict, decision.took > 0 && element("span.aside", `after ${duration(decision.took)}`)],
    error && element("div.panel.error", textBlock(error, "code")),
    result !== undefined && result !== "" && element("div.panel", drawValue(result)),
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

/** Direct links first, then the rest by nearness. Irreversible steps and lasting effects lead what rests on a decision. */
function drawLinked(relation, direct, all) {
  const near = new Set(direct);
  const urgent = (other) => relation === "impact" && other.flags.some((flag) => ["irreversible", "effect"].includes(flag));
  const rank = (other) => (near.has(other) || urgent(other) ? 0 : 1);
  const order = relation === "basis" ? -1 : 1;
  const sorted = [...all].sort((one, other) => rank(one) - rank(other) || order * (one.place - other.place));
  const draw = (other) =>
    element(
      other.dimmed ? "a.mention.dimmed" : "a.mention",
      { href: `#${other.id}`, title: visible(oneLine(read(other, "question"))) },
      element("span.number", nameOf(other)),
      element("span.choice", oneLine(read(other, "choice"))),
      other.flags.map((flag) => badge(flag)),
    );
  const heading = relation === "basis" ? "Rests on" : "What rests on it";
  const content = all.size ? paged("div", sorted, draw, 3) : element("p.quiet", "Nothing");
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
    ...(read(decision, "facts") ?? []),
    ...(digest ? [["context hash", `sha256:${digest}…`]] : []),
    ...(read(decision, "snapshot") ?? []),
  ]);
  const metadata = read(decision, "metadata");
  if (callOf(decision)) for (const shown of ["tool", "arguments"]) metadata.delete(shown);
  const reason = !decision.corrects && read(decision, "reason");
  return [
    reason && section("Reason for the correction", textBlock(reason)),
    metadata?.size > 0 && section("Metadata", drawValue(metadata)),
    section("Record", drawValue(record)),
  ];
}
