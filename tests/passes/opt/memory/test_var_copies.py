from support.ir import check

from shadir.passes import PASSES


def test_one_type_moves_by_one_load_and_store():
    check(
        PASSES["lower-var-copies"],
        """
        %a = var Private array<u32, 1000>
        %b = var Private array<u32, 1000>
        func @f() {
      -   copy %a, %b
      +   %all = load %b
      +   store %a, %all
          copy %a, %b, Volatile [pinned]
        }""",
    )


def test_wildcards_and_layouts_go_element_by_element():
    text = """
        struct $Data [Block] { rows: array<u32, 2, stride 16> [Offset(0)] }
        %data = var Uniform $Data
        %mine = var Private array<u32, 2>
        func @f() {
          %rows = member %data, rows
          COPY
      +   %to0 = element %mine, i32 0
      +   %from0 = element %rows, i32 0
      +   %to1 = element %mine, i32 1
      +   %from1 = element %rows, i32 1
      +   %x = load %from0
      +   %y = load %from1
      +   store %to0, %x
      +   store %to1, %y
        }"""
    check(PASSES["lower-var-copies"], text.replace("COPY", "- copy %mine, %rows"))
    each = "- %to = wildcard %mine\n- %from = wildcard %rows\n- copy %to, %from"
    check(PASSES["lower-var-copies"], text.replace("COPY", each))


def test_each_side_keeps_its_alignment():
    check(
        PASSES["lower-var-copies"],
        """
        func @f(%a: ptr<PhysicalStorageBuffer, u32>, %b: ptr<PhysicalStorageBuffer, u32>) {
      -   copy %a, %b, Aligned, #16, Aligned, #4
      +   %x = load %b, Aligned, #4
      +   store %a, %x, Aligned, #16
        }""",
    )
