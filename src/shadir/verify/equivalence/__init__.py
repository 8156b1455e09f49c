"""Translation validation: a proof that one shader refines another. See `docs/proof.md`."""
