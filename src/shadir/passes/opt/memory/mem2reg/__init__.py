"""`lower-vars-to-ssa`; `promotion` says how its parts fit together."""
