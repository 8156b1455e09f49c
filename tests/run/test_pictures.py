"""Pictures are read whole, or refused in a line."""

import io
import struct
import zlib

import numpy as np
import png
import pytest
from PIL import ExifTags, Image, ImageOps
from support.command import shadir
from support.running import glsl

from shadir import InputError
from shadir.run.arrays import load_array, save_array
from shadir.run.pictures import decode

DEEP = np.random.default_rng(1).integers(1 << 16, size=(3, 5, 4), dtype=np.uint16)
OPAQUE = 0xFFFF


def deep_png(channels, **options):
    file, count = io.BytesIO(), len(channels)
    options |= {"greyscale": count < 3, "alpha": count % 2 == 0, "bitdepth": 16}
    png.Writer(5, 3, **options).write(file, DEEP[..., channels].reshape(3, -1).tolist())
    return file.getvalue()


def chunk(name, body):
    return struct.pack(">I", len(body)) + name + body + struct.pack(">I", zlib.crc32(name + body))


def after_header(data, added):
    return data[:33] + added + data[33:]


def by_pillow(format):
    file = io.BytesIO()
    Image.fromarray((DEEP[..., :3] >> 8).astype(np.uint8)).save(file, format)
    return file.getvalue()


@pytest.mark.parametrize("interlace", [False, True])
@pytest.mark.parametrize("channels", [[0], [0, 3], [0, 1, 2], [0, 1, 2, 3]], ids=len)
def test_all_16_bits_are_read(channels, interlace):
    wanted = DEEP[..., [0, 1, 2, 3] if 1 in channels else [0, 0, 0, 3]]
    if 3 not in channels:
        wanted[..., 3] = OPAQUE
    texels = decode(deep_png(channels, interlace=interlace))
    np.testing.assert_array_equal(texels, wanted, strict=True)


@pytest.mark.parametrize("channels", [[0], [0, 1, 2]], ids=len)
def test_a_transparent_colour_and_significant_bits(channels):
    data = deep_png(channels, transparent=tuple(DEEP[1, 2, channels].tolist()))
    texels = decode(after_header(data, chunk(b"sBIT", bytes([12] * len(channels)))))
    assert np.argwhere(texels[..., 3] != OPAQUE).tolist() == [[1, 2]]
    assert np.array_equal(texels[..., 0], DEEP[..., 0])


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_picture_is_turned_as_pillow_would(orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    data = after_header(deep_png([0, 1, 2, 3]), chunk(b"eXIf", exif.tobytes()[6:]))
    assert np.array_equal(decode(data) >> 8, ImageOps.exif_transpose(Image.open(io.BytesIO(data))))


def test_16_bits_reach_a_shader_and_a_saved_picture(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    source = """
        layout(binding = 0, rgba16ui) uniform uimage2D picture;
        void main() { imageStore(picture, ivec2(0), imageLoad(picture, ivec2(1, 0))); }"""
    (tmp_path / "a.spv").write_bytes(glsl(source))
    save_array("in.png", DEEP)
    assert shadir("run", "a.spv", "--texture", "0=in.png", "--save", "0=out.png").returncode == 0
    assert np.array_equal(load_array("out.png")[0], DEEP[0, [1, 1, 2, 3, 4]])


@pytest.mark.parametrize("data", [deep_png([0, 1, 2]), by_pillow("PNG")], ids=["16", "8"])
def test_any_damage_to_a_png_is_refused(data):
    for at in range(len(data)):
        for damaged in data[:at], data[:at] + bytes([data[at] ^ 0x41]) + data[at + 1 :]:
            with pytest.raises(InputError, match=r"damaged|not a whole PNG"):
                decode(damaged)


def test_a_jpeg_that_is_cut_short_is_refused():
    data = by_pillow("JPEG")
    for at in range(3, len(data) - 8, 7):
        with pytest.raises(InputError, match="the picture is damaged"):
            decode(data[:at])


def sized(width, height, depth):
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, depth, 0, 0, 0, 0))
    return png.signature + header + chunk(b"IDAT", zlib.compress(b"\0")[:-5]) + chunk(b"IEND", b"")


@pytest.mark.parametrize("depth", [8, 16])
def test_the_limit_on_size_is_ours_and_is_told_from_the_header(depth, monkeypatch):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 1)
    assert decode(by_pillow("PNG")).shape == (3, 5, 4)
    with pytest.raises(InputError, match="16385x16384 is past the limit of 268,435,456 pixels"):
        decode(sized(16385, 16384, depth))
    with pytest.raises(InputError, match="damaged"):
        decode(sized(16384, 16384, depth))


@pytest.mark.parametrize("shape", ["(1000000000000000,)", "(1,"])
def test_a_damaged_array_is_refused(tmp_path, shape):
    header = f"{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}}}\n".encode()
    (tmp_path / "a.npy").write_bytes(b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header)
    with pytest.raises(InputError, match=r"a\.npy: not an array of numbers"):
        load_array(str(tmp_path / "a.npy"))
