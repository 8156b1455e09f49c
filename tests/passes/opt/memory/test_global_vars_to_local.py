import pytest
from support.ir import check

from shadir.passes import PASSES


def test_each_entry_point_gets_its_own_local():
    check(
        PASSES["lower-global-vars-to-local"],
        """
      - %state = var Private u32 = 7
        entry GLCompute @main ()
        entry GLCompute @second ()
        func @once() {
      +   %state = var u32 = 7
          store %state, 1
        }
        func @main() { call @once() }
        func @second() {
      +   %state = var u32 = 7
          store %state, 2
        }""",
    )


@pytest.mark.parametrize(
    "body",
    [
        "call @count()\ncall @count()",
        "loop { call @count() }",
        "call @count()\nstore %state, 0",
    ],
)
def test_a_value_that_outlives_a_call_stays_global(body):
    check(
        PASSES["lower-global-vars-to-local"],
        f"""
        %state = var Private u32 = 0
        entry GLCompute @main ()
        func @count() {{
          %old = load %state
          %new = iadd %old, 1
          store %state, %new
        }}
        func @main() {{
          {body}
        }}""",
    )


def test_lent_variables_and_tables_stay_global():
    check(
        PASSES["lower-global-vars-to-local"],
        """
        %lent = var Private u32
        %table = var Private array<u32, 2> = (1, 0)
        entry GLCompute @main ()
        func @g(%p: ptr<Private, u32>) { }
        func @main() {
          call @g(%lent)
          %i = load %lent
          %at = element %table, %i
          %x = load %at
        }""",
    )
