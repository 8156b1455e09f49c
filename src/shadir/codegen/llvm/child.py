"""The child process of `isolation`. It imports nothing of shadir, so that it starts quickly."""

from __future__ import annotations

import marshal
import sys


def _compile(
    text: str, triple: str, cpu: str, features: str, options: tuple[str, ...], with_object: bool
) -> tuple[str, str, bytes]:
    import llvmlite.binding as llvm

    for option in options:
        llvm.set_option("shadir", option)
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    machine = llvm.Target.from_triple(triple).create_target_machine(
        cpu, features, opt=3, reloc="pic", codemodel="small"
    )
    head = f'target datalayout = "{machine.target_data}"\ntarget triple = "{triple}"\n'
    module = llvm.parse_assembly(head + text)
    module.verify()
    tuning = llvm.create_pipeline_tuning_options(speed_level=3)
    tuning.loop_vectorization = tuning.loop_interleaving = False
    builder = llvm.create_pass_builder(machine, tuning)
    builder.getModulePassManager().run(module, builder)
    optimized = str(module)
    # Generating code changes the module.
    code = machine.emit_object(module.clone()) if with_object else b""
    return optimized, machine.emit_assembly(module), code


def main() -> None:
    folder, *request = marshal.load(sys.stdin.buffer)
    sys.path.append(folder)
    try:
        sys.stdout.buffer.write(marshal.dumps(_compile(*request)))
    except RuntimeError as error:
        sys.exit(" ".join(str(error).split()))


if __name__ == "__main__":
    main()
