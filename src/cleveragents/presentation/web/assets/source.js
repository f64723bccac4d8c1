// Where the page's data comes from. A report file holds all of it; in the viewer, live.js fills this in.

const source = {
  /** Undefined if the contexts that it takes to show `decision`, or all contexts, are here. Otherwise a promise. */
  fetchContexts: (_decision) => undefined,

  /** What the command line needs to find the database, or nothing for its default. */
  databaseOption: "",

  /** Whether the page follows its run, so that a result may still come. */
  isLive: false,
};
