// Where the page's data comes from. A report file holds all of it; in the viewer, live.js fills this in.

const source = {
  /** Undefined if the contexts that it takes to show `decision`, or all contexts, are here. Otherwise a promise. */
  fetchContexts: (_decision) => undefined,

  /** What the command line needs to find the database, or nothing for its default. */
  databaseOption: "",

  /** The command that corrects a decision, with its blanks to fill in. An id needs no quoting unless it is damaged. */
  correctCommand(decision) {
    const name = /^\w+$/.test(decision.id) ? decision.id : "ID";
    const kind = read(decision, "type");
    const isCall = kind === "tool_invocation" && pick(read(decision, "metadata"), "tool") !== undefined;
    const change = isCall ? "--arguments 'JSON'" : "'OPTION'";
    return `cleveragents correct ${name} ${change} --reason 'WHY' ${source.databaseOption}`.trim();
  },
};
