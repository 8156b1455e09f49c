"""Shows where the IR is broken."""

from shadir.ir.shader import Shader
from shadir.ir.validate import InvalidIR, validate
from shadir.text.printer import print_shader


def validate_or_explain(shader: Shader) -> None:
    """Validate. The message of an `InvalidIR` goes on to show the shader, with the fault marked."""
    try:
        validate(shader)
    except InvalidIR as error:
        text = print_shader(shader, {error.value: error.message})
        raise InvalidIR(error.value, f"invalid IR: {error.message}\n\n{text}") from None
