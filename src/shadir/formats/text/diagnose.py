"""Shows where the IR is broken."""

from shadir.formats.text.printer import print_shader
from shadir.ir.shader import Shader
from shadir.ir.validate.shader import InvalidIR, validate


def validate_or_explain(shader: Shader) -> None:
    """Validate. An `InvalidIR` also shows the shader, with a comment at the fault."""
    try:
        validate(shader)
    except InvalidIR as error:
        text = print_shader(shader, {error.value: error.message})
        raise InvalidIR(error.value, f"invalid IR: {error.message}\n\n{text}") from None
