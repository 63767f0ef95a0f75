"""The ``cytoatlas`` command. Heavy imports wait until a subcommand runs, so help is quick."""
