"""What the framework recorders share. A `Recorder` begins a `Track` for each agent, and tells it what happens."""
