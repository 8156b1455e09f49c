"""The engine that runs the machine code of `codegen.cpu` on this machine's processor."""
