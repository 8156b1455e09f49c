"""The binary form of the IR (`.sirb`). docs/binary-ir.md describes it."""
