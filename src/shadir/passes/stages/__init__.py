"""Stage fix-ups: lowerings from SPIR-V to SPIR-V that adapt a stage to its API and hardware."""
