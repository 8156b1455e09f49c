from support.ir import check

from shadir.grammar import spv
from shadir.passes import PASSES


def test_what_is_seen_from_outside_or_may_be_read_stays():
    check(
        PASSES["remove-dead-variables"],
        """
        struct $Data [Block] { x: u32 [Offset(0)] }
        %in = var Input u32 [Location(0)]
        %out = var Output u32 [Location(0)]
        %payload = var RayPayloadKHR u32
        %named = var Private u32 [pinned]
        %buffer = var StorageBuffer $Data
        %counter = var Workgroup u32
        %overlaid = var Workgroup $Data
        func @g(%p: ptr<Function, u32>) { }
        func @f() {
          %lent = var u32
          store %lent, 1
          call @g(%lent)
          store %counter, 0
          %old = atomic_iadd %counter, u32 2, u32 0, u32 1
          %x = member %buffer, x
          store %x, 1
          %y = member %overlaid, x
          store %y, 1
        }""",
    )


def test_unread_variables_go_with_their_stores():
    check(
        PASSES["remove-dead-variables"],
        """
      - %private = var Private u32
      - %shared = var Workgroup array<u32, 4>
        func @f(%i: u32) {
      -   %first = var u32
      -   %second = var u32
      -   store %first, %i
      -   copy %second, %first
      -   store %private, %i
      -   %at = element %shared, %i
      -   store %at, 1
        }""",
    )


def test_unused_resources_go_unless_bindings_are_kept():
    text = "- %unused = var UniformConstant sampler [DescriptorSet(0), Binding(0)]"
    check(PASSES["remove-dead-variables"], text)
    check(PASSES["remove-dead-variables"], text[1:], keep_bindings=True)
    check(PASSES["remove-dead-variables"], text[1:], modes=frozenset([spv.StorageClass.Function]))
