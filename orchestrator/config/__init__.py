"""One validated description of a run, shared by the command line, YAML and Python."""
