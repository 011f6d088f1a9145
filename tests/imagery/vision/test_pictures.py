import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageOps

from sensorimotor.imagery.vision.pictures import load_picture

TRIANGLE = np.array([[0.15, 0.8], [0.85, 0.8], [0.5, 0.194]])
SQUARE = np.array([[0.2, 0.2], [0.8, 0.2], [0.8, 0.8], [0.2, 0.8]])


def draw_polygon(corners, side_px=200, **style):
    picture = Image.new("L", (side_px, side_px), 255)
    ImageDraw.Draw(picture).polygon((corners * side_px).ravel().tolist(), **style or {"fill": 0})
    return picture


def create_alpha_converter(gray):
    def convert(picture):
        return Image.merge("LA", [Image.new("L", picture.size, gray), ImageOps.invert(picture)])

    return convert


def add_noise(picture):
    noise = np.random.default_rng(0).normal(0, 20, picture.size)
    return Image.fromarray((np.array(picture) * 0.7 + 40 + noise).clip(0, 255).astype(np.uint8))


EXIF_ROTATED = Image.Exif()
EXIF_ROTATED[0x0112] = 6  # The orientation tag: rotate 90° clockwise.
# Conversion, file name and `Image.save` options.
ENCODINGS = {
    "light on dark": (ImageOps.invert, "a.png", {}),
    "yellow on white": (lambda image: ImageOps.colorize(image, "yellow", "white"), "a.png", {}),
    "faint": (lambda image: image.point(lambda gray: 200 + gray // 10), "a.png", {}),
    "low-quality JPEG": (lambda image: image.convert("RGB"), "A.JPG", {"quality": 15}),
    "CMYK": (lambda image: image.convert("CMYK"), "a.jpeg", {}),
    "EXIF": (lambda image: image.rotate(90), "a.jpg", {"exif": EXIF_ROTATED}),
    "1 bit": (lambda image: image.convert("1"), "a.png", {}),
    "16 bits": (lambda image: Image.fromarray(np.array(image, np.uint16) * 99 + 999), "a.png", {}),
    "palette": (lambda image: image.convert("P"), "a.png", {"transparency": 255}),
    "black on transparent": (create_alpha_converter(0), "a.png", {}),
    "white on transparent": (
        lambda image: create_alpha_converter(255)(image).convert("RGBA"),
        "a.png",
        {},
    ),
    "tiny": (lambda image: image.resize((20, 20)), "a.png", {}),
    "wide margins": (lambda image: ImageOps.expand(image, (100, 900, 3000, 50), 255), "a.png", {}),
    "tight crop": (lambda image: image.crop(ImageOps.invert(image).getbbox()), "a.png", {}),
    "0/1 mask": (lambda image: image.point(lambda gray: gray < 128), "a.png", {}),
    "BMP": (ImageOps.invert, "a.bmp", {}),
    "GIF": (ImageOps.invert, "a.gif", {}),
    "WebP": (ImageOps.invert, "a.webp", {}),
    "float TIFF": (lambda image: image.convert("F"), "a.tif", {}),
    "noisy": (add_noise, "a.png", {}),
}


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_picture_encoding_invariance(system, tmp_path, encoding):
    convert, name, options = ENCODINGS[encoding]
    convert(draw_polygon(TRIANGLE)).save(tmp_path / name, **options)
    assert system.verify("triangle", tmp_path / name).text == "Yes, this is a triangle."


@pytest.mark.parametrize("style", [{}, {"outline": 0, "width": 1}, {"outline": 0, "fill": 200}])
@pytest.mark.parametrize(("shape", "corners"), [("triangle", TRIANGLE), ("square", SQUARE)])
def test_picture_fill_style_invariance(system, tmp_path, shape, corners, style):
    draw_polygon(corners, **style).save(tmp_path / "a.png")
    answer = system.identify(str(tmp_path / "a.png"))
    assert (answer.text, answer.size) == (f"This is a {shape}.", None)


def add_drawing(picture, method, *arguments, **style):
    getattr(ImageDraw.Draw(picture), method)(*arguments, **style)
    return picture


@pytest.mark.parametrize(
    ("picture", "reason"),
    [
        (Image.new("RGB", (1, 1)), "all one colour"),
        (Image.new("RGBA", (50, 50)), "all one colour"),
        (add_drawing(Image.new("L", (99, 99)), "circle", (50, 50), 40, 255), "unlike the shapes"),
        (draw_polygon(np.array([[0, 0.1], [0.5, 0.5], [0, 0.9]])), "cut by the edge"),
        (draw_polygon(TRIANGLE).crop((55, 0, 145, 200)), "cut by the edge"),
        (draw_polygon(SQUARE).crop((0, 60, 200, 140)), "cut by the edge"),
        (
            add_drawing(draw_polygon(SQUARE), "regular_polygon", (100, 100, 40), 5, 0, 255),
            "inside another",
        ),
        (add_drawing(Image.new("L", (3000, 3)), "line", (9, 1, 2900, 1), 255), ""),
    ],
)
def test_picture_inconclusive_content(system, tmp_path, picture, reason):
    picture.save(tmp_path / "a.png")
    answer = system.identify(tmp_path / "a.png")
    assert not answer.sure
    assert reason in answer.text


def test_picture_scene_position_invariance(system, tmp_path):
    picture = Image.new("L", (600, 200), 255)
    for index, corners in enumerate([SQUARE, SQUARE, TRIANGLE]):
        picture.paste(draw_polygon(corners), (200 * index, 0))
    picture.save(tmp_path / "a.png")
    answer = system.describe(tmp_path / "a.png")
    assert [item.shape for item in answer.objects] == ["square", "square", "triangle"]
    assert "the second square, and about as large" in answer.text


@pytest.mark.parametrize("side_px", [9000, 12000, 100_000])
def test_picture_oversized_header(system, tmp_path, side_px):
    draw_polygon(SQUARE).save(tmp_path / "a.png")
    data = bytearray((tmp_path / "a.png").read_bytes())
    # Overwrite the dimensions in the IHDR chunk, and its checksum.
    data[16:24] = struct.pack(">II", side_px, side_px)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    (tmp_path / "a.png").write_bytes(data)
    with pytest.raises(ValueError, match=r"too large.*70 megapixels"):
        system.identify(tmp_path / "a.png")


def test_picture_missing_file(system, tmp_path):
    with pytest.raises(FileNotFoundError):
        system.identify(tmp_path / "a.png")


@pytest.mark.parametrize("name", ["a.png", "a.jpg"])
def test_picture_truncated_file(system, tmp_path, name):
    path = tmp_path / name
    draw_polygon(TRIANGLE).save(path)
    path.write_bytes(path.read_bytes()[:-200])
    with pytest.raises(ValueError, match="damaged"):
        system.identify(path)


@pytest.mark.parametrize("name", ["a.png", "a.jpg"])
def test_picture_unknown_format(system, tmp_path, name):
    (tmp_path / name).write_text("a triangle")
    with pytest.raises(ValueError, match="not a PNG or JPEG"):
        system.identify(tmp_path / name)


MASK = np.array(draw_polygon(TRIANGLE, 60)) == 0


@pytest.mark.parametrize(
    "picture",
    [
        MASK,
        MASK.astype(np.uint8),
        MASK * 1.0,
        MASK * 2.0 - 1,
        MASK[..., None] * np.uint16(1023),
        np.dstack([MASK] * 3) * 255,
        np.dstack([MASK, MASK, MASK, np.ones_like(MASK)]),
        Image.fromarray(MASK),
        Image.fromarray(MASK * np.int32(70_000)),
    ],
)
def test_load_picture_value_range_invariance(picture):
    assert (np.array(load_picture(picture)) == 255 * MASK[..., None]).all()


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.zeros(5), r"must have shape.*got \(5,\)"),
        (np.zeros((3, 9, 9)), "1 to 4 channels"),
        (np.zeros((0, 9)), "is empty"),
        (np.full((9, 9), np.nan), "NaN"),
        (np.zeros((9, 9), complex), "real numbers"),
        (np.broadcast_to(0, (9000, 9000)), "70 megapixels"),
    ],
)
def test_load_picture_invalid_array(array, message):
    with pytest.raises((TypeError, ValueError), match=message):
        load_picture(array)


def test_load_picture_10_bit_color_png(tmp_path):
    pixels = np.where(MASK[..., None], [200, 40, 0], [120, 120, 255]).astype(">u2")
    chunks = {
        b"IHDR": struct.pack(">IIBBBBB", 60, 60, 16, 2, 0, 0, 0),
        b"IDAT": zlib.compress(b"".join(b"\0" + row.tobytes() for row in pixels)),
        b"IEND": b"",
    }
    data = b"".join(
        struct.pack(">I", len(body)) + tag + body + struct.pack(">I", zlib.crc32(tag + body))
        for tag, body in chunks.items()
    )
    (tmp_path / "a.png").write_bytes(b"\x89PNG\r\n\x1a\n" + data)
    assert (np.array(load_picture(tmp_path / "a.png")) == pixels).all()


def test_load_picture_mistyped_exif_tag(tmp_path):
    # An orientation of 6, and an XResolution that is text instead of a rational.
    entries = struct.pack("<HHIHH", 0x112, 3, 1, 6, 0) + struct.pack("<HHI4s", 0x11A, 2, 4, b"abc")
    exif = b"Exif\0\0II*\0" + struct.pack("<IH", 8, 2) + entries + bytes(4)
    Image.new("L", (30, 20), 99).save(tmp_path / "a.jpg", exif=exif)
    assert load_picture(tmp_path / "a.jpg").size == (20, 30)
