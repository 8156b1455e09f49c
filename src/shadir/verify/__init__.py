"""Trust by testing: compare two modules, blame a pass, shrink a case, make random programs."""
