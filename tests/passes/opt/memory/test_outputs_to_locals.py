import pytest
from support.ir import check

from shadir.passes import PASSES

SHADER = """
    %in = var Input bool
    %out = var Output f32x2 [Location(0)]
    entry STAGE @main (%in, %out)
    func @main() {
      BODY
    }"""


def test_an_output_that_both_arms_write_is_stored_once():
    body = """
    + %0 = var f32x2
      %c = load %in
      if %c {
    -   store %out, (1.0, 2.0)
    +   store %0, (1.0, 2.0)
      } else {
    -   store %out, (3.0, 4.0)
    +   store %0, (3.0, 4.0)
      }
    + %last = load %0
    + store %out, %last"""
    check(
        PASSES["lower-outputs-to-locals"], SHADER.replace("STAGE", "Vertex").replace("BODY", body)
    )


@pytest.mark.parametrize(
    ("stage", "body"),
    [
        ("Vertex", "if %c { store %out, (1.0, 2.0)\n store %out, (3.0, 4.0) }"),
        ("Vertex", "%x = element %out, i32 0\n store %x, 1.0\n if %c { store %x, 2.0 }"),
        ("Vertex", "loop { break if %c\n store %out, (1.0, 2.0)\n store %out, (3.0, 4.0) }"),
        ("Geometry", "store %out, (1.0, 2.0)\n emit_vertex\n store %out, (3.0, 4.0)"),
    ],
)
def test_outputs_that_may_be_unwritten_or_seen_early_stay(stage, body):
    text = SHADER.replace("STAGE", stage).replace("BODY", "%c = load %in\n" + body)
    check(PASSES["lower-outputs-to-locals"], text)
