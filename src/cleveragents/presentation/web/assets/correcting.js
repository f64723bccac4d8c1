// The commands that correct the selected decision, ready to copy.

const LONGEST_ARGUMENTS = 400;

const RESULT = { part: "Result", change: () => "--result 'NEW RESULT'" };
/** By the kinds that marks.py names. */
const CORRECTIONS = {
  call: [{ part: "Arguments", change: (call) => `--arguments ${argumentsToEdit(call)}` }, RESULT],
  action: [RESULT],
  reply: [{ part: "Reply", change: () => "'NEW REPLY'" }],
  turn: [{ part: "User's turn", change: () => "'NEW TEXT'" }],
  choice: [{ part: "Choice", change: () => "'NEW CHOICE'" }],
};

/** The call's own arguments, quoted for a shell. A mask among them must not be sent back as if it were the value. */
function argumentsToEdit(call) {
  const given = pick(read(call, "metadata"), "arguments");
  const json = given === undefined ? "" : toJson(given).replace(/,\n */g, ", ").replace(/\n */g, "");
  if (!json || json.length > LONGEST_ARGUMENTS || json.includes("[masked ") || visible(json) !== json) return "'JSON'";
  // Shells disagree on quotes and backslashes inside quotes, and JSON can spell both in a way that none of them reads.
  return `'${json.replaceAll("\\\\", "\\u005c").replaceAll("'", "\\u0027")}'`;
}

function drawCorrecting(decision) {
  // An id needs no quoting unless it is damaged.
  const name = /^\w+$/.test(decision.id) ? decision.id : "ID";
  function draw({ part, change }) {
    const command = `cleveragents correct ${name} ${change(decision)} --reason 'WHY' ${source.databaseOption}`.trim();
    const pieces = command.split(/(--\w+)/).map((piece, at) => (at % 2 ? element("span.unbroken", piece) : piece));
    const button = copyButton(() => command, "Copy", `Copy the command that corrects the ${part.toLowerCase()}`);
    return element("div.command", element("span.quiet", part), element("code", pieces), button);
  }
  const offered = CORRECTIONS[decision.cells.changeable];
  const heading = ["Correct it", element("span.aside", "it previews, then asks")];
  return offered && section(heading, element("div.commands", offered.map(draw)));
}
