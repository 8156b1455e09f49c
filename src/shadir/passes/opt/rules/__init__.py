"""Algebraic rules, one to a line and filed by topic. `shadir.verify.prover` checks each."""
