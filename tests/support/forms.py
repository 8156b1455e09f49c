"""Takes a module through every form and pipeline, with spirv-val as the judge."""

import warnings

import shadir
from shadir.formats.spirv.writer import write_spirv
from shadir.formats.text.parser import parse_shader
from shadir.formats.text.printer import print_shader
from shadir.ir.edit.clone import clone_shader
from shadir.ir.validate.shader import validate as validate_ir
from support.judges import disassemble, validate


def survives(data, env):
    """What `-O` makes of a valid module, as assembly. No way through may refuse or copy it."""
    validate(data, env)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        plain = shadir.optimize(data, passes="", debug=True)
        stripped = shadir.optimize(data, size=True, strip=True, freeze_spec=True, debug=True)
        optimised = shadir.optimize(data, debug=True)
    for result in (plain, stripped, optimised):
        validate(result, env)
    assert "OpName" not in disassemble(stripped)
    module = shadir.load(data)
    assert shadir.load(module.to_sirb()).to_spirv() == plain
    copy = clone_shader(module.ir)
    validate_ir(copy)
    assert write_spirv(copy) == plain
    parsed = parse_shader(str(module))
    assert print_shader(parsed) == str(module)
    validate(write_spirv(parsed), env)
    return disassemble(optimised)
