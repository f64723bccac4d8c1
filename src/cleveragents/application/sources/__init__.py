"""Where the values in a model's calls and replies came from. It is worked out on each request, and nothing is stored.

`tokens` cuts text into whole words, addresses, paths and numbers, and `values` picks those worth tracing. `seen` reads
what a model call was shown, `holders` finds the decision behind a message, and `tracing` puts the two together.
"""
