"""`shadir-opt` reads the hexadecimal listings that spirv-opt reads."""

import codecs
from pathlib import Path

import pytest
from support import judges
from support.command import shadir_opt
from support.example import MODULE, from_words, words_of

SWAPPED = from_words(words_of(MODULE), ">")
WORDS = ", ".join(f"0x{word:08x}" for word in words_of(MODULE))
LISTINGS = {
    "words": WORDS,
    "short words": "\n " + "".join(f"X{word:X},\r\n" for word in words_of(MODULE)) + "\0",
    "bytes": " ".join(f"0x{byte:02x}" for byte in MODULE),
    "short bytes, big end first": ",".join(f"x{byte:x}" for byte in SWAPPED),
    "pairs": MODULE.hex(),
    "pairs, big end first": SWAPPED.hex("\n", 4).upper(),
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def converted(data):
    Path("in").write_bytes(data)
    done = shadir_opt("in", "-o", "out.spv")
    return done.stderr if done.returncode else Path("out.spv").read_bytes()


@pytest.mark.parametrize("form", LISTINGS)
def test_a_listing_gives_what_its_module_gives(form):
    listing = LISTINGS[form].encode()
    assert judges.optimize(listing) == judges.optimize(MODULE)
    assert converted(listing) == converted(codecs.BOM_UTF8 + listing) == converted(MODULE)


@pytest.mark.parametrize(
    ("listing", "message"),
    [
        ("0x1234, 0x5678", "not with SPIR-V's magic number"),
        (WORDS + ",\n0x123456789", "line 2: the hexadecimal listing cannot go on with '0x1234"),
        (WORDS + " 17", "cannot go on with '17'"),
        ("0x03 0x02 0x230x07", "cannot go on with '0x230x07'"),
        (MODULE.hex() + "0", "cannot go on with '0'"),
        (MODULE.hex() + "00", "in the middle of a word"),
    ],
    ids=range(6),
)
def test_a_damaged_listing_is_refused(listing, message):
    assert message in converted(listing.encode())
