"""How far to trust each map: paper II's stability tests, a chance baseline, and verdicts."""
