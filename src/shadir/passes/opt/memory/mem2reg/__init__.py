"""mem2reg, the pass `lower-vars-to-ssa`. Start at `promotion`."""
