"""Code generators: from lowered IR to machine code."""
