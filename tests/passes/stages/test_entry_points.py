"""Modules with several entry points, which may share variables and functions."""

import numpy as np
import pytest
from support.ir import parse
from support.lowering import lower, lower_alike

import shadir
from shadir.errors import UnsupportedError
from shadir.run import prepare

TWO_FRAGMENTS = """
struct $Push [Block] {
  gain: f32 [Offset(0)]
}
%push = var PushConstant $Push
%at = var Input f32x4 [BuiltIn(FragCoord)]
%o = var Output f32x4 [Location(0)]
entry Fragment @a (%at, %o) [OriginUpperLeft]
entry Fragment @b (%at, %o) [OriginUpperLeft MODE]
func @shade() {
  copy %o, %at
}
func @a() {
  call @shade()
}
func @b() {
  call @shade()
  %place = member %push, gain
  %gain = load %place
  %alpha = element %o, 3
  store %alpha, %gain
}"""


def two_fragments(mode=""):
    return shadir.Module(parse(TWO_FRAGMENTS.replace("MODE", mode))).to_spirv()


def run(module, entry, push):
    return prepare(module, entry=entry).invoke({"FragCoord": [1, 2, 3, 4]}, push=np.float32(push))


def test_each_copies_its_own_temporaries():
    assert "var Private" in str(lower_alike(two_fragments(), "lower-io-to-temporaries"))


def test_a_shared_function_is_flipped_once():
    module = lower(two_fragments(), "lower-wpos-ytransform(offset=push:4)")
    found = [run(module, entry, [7, 10])["o"][0].tolist() for entry in "ab"]
    assert found == [[1, 8, 3, 4], [1, 8, 3, 7]]


def test_each_gets_one_block_of_push_constants():
    module = lower(two_fragments(), "lower-alpha-test(reference=push:4)")
    assert [run(module, entry, [7, 5]).discarded[0] for entry in "ab"] == [True, False]


def test_a_shared_function_cannot_serve_two_conventions():
    with pytest.raises(UnsupportedError, match="share a function; inline it first"):
        lower(two_fragments(", PixelCenterInteger"), "lower-wpos-ytransform")
    lower(two_fragments(", PixelCenterInteger"), "inline-functions,lower-wpos-ytransform")
