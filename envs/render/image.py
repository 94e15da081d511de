"""A table as a picture, and many as a GIF. All lettering is in the font that Pillow carries."""

import re
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from typing import IO, Any, NamedTuple

import numpy as np
from PIL import GifImagePlugin, Image, ImageDraw, ImageFont

from quatorze.envs.core.scene import FACE_DOWN, Group, Row, Scene
from quatorze.envs.render.card_art import HEIGHT, MARKS, OVERLAP, WIDTH, face

SIZE = 1024, 720
_SIDE, _MARGIN, _HEADING, _LABEL = 760, 14, 24, 16
_WIDEST, _SMALL = 92, 0.62
_UNCHANGED = 255  # the place in a GIF's palette that lets the last frame show through
_FELT, _BAND, _DARK = "#17563c", "#1d6547", "#10291f"
_WHITE, _PALE, _GOLD = "#ffffff", "#c5dfd1", "#f5cf6b"


class Laid(NamedTuple):
    """A group, or as much of it as a line holds, at its place in a row."""

    label: str
    cards: tuple[str, ...]
    x: int
    y: int
    width: int  # of one card


@cache
def _outlines(mark: str) -> list[Any]:
    """Each run of the mark's path, as points."""
    runs: list[list[Any]] = []
    t = np.linspace(0, 1, 13)[1:, None]
    curve = np.hstack([(1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t**2 * (1 - t), t**3])
    for command, numbers in re.findall("([MLCZ])([^MLCZ]*)", MARKS[mark]):
        points = np.array(numbers.split(), float).reshape(-1, 2)
        if command == "M":
            runs.append([])
        elif command == "C":
            points = curve @ np.vstack([runs[-1][-1], points])
        runs[-1].extend([runs[-1][0]] if command == "Z" else points)
    return [np.array(run) for run in runs]


@cache
def _large_card(card: str, zoom: int = 3) -> Image.Image:
    image = Image.new("RGBA", (WIDTH * zoom, HEIGHT * zoom))
    draw = ImageDraw.Draw(image)
    for mark, x, y, scale, colour, pen in face(card):
        for run in _outlines(mark):
            points = ((run * scale + (x + WIDTH / 2, y + HEIGHT / 2)) * zoom).tolist()
            if not pen:
                draw.polygon(points, colour)
                continue
            radius = pen * abs(scale) * zoom / 2
            draw.line(points, colour, round(2 * radius))
            for a, b in points:
                draw.ellipse((a - radius + 0.5, b - radius + 0.5, a + radius, b + radius), colour)
    return image


@lru_cache(1024)
def _card(card: str, width: int) -> Image.Image:
    return _large_card(card).resize((width, _tall(width)), Image.Resampling.LANCZOS)


def _tall(width: int) -> int:
    return width * HEIGHT // WIDTH


@cache
def _font(size: int) -> Any:
    return ImageFont.load_default(size)


def _length(text: str, size: int) -> int:
    """The font's own spaces are too narrow to tell cards apart."""
    return round(_font(size).getlength(text.replace(" ", ""))) + text.count(" ") * (size // 3 + 1)


@lru_cache(4096)
def _lettering(text: str, size: int) -> Image.Image:
    """Most of a frame's words were in the last one, and setting them is the slowest part."""
    mask, x = Image.new("L", (_length(text, size) + 1, size * 3 // 2)), 0
    for word in text.split():
        ImageDraw.Draw(mask).text((x, 0), word, 255, _font(size))
        x += _length(f"{word} ", size)
    return mask


def _write(image: Image.Image, x: int, y: int, text: str, size: int, colour: str) -> int:
    mask = _lettering(text, size)
    image.paste(colour, (x, y), mask)
    return x + mask.width


def _step(card: str, width: int) -> int:
    """How much of a card shows under the next."""
    return max(2, round(width * (OVERLAP / 2 if card == FACE_DOWN else OVERLAP)))


def _flow(groups: Iterable[Group], width: int, room: int) -> tuple[list[Laid], int]:
    """The groups in centred lines, with cards of this width. Also gives the height of it all."""
    lines: list[list[tuple[Laid, int]]] = [[]]
    gap, x = width // 5 + 4, 0
    for label, cards, small, most in groups:
        own = max(round(width * _SMALL), min(width, 36)) if small else width
        cards, in_line = cards[-most:], (room - own) // _step("", own) + 1
        for first in range(0, len(cards), in_line):
            part = cards[first : first + in_line]
            span = own + sum(_step(card, own) for card in part[:-1])
            span = max(span, _lettering(label, 13).width)
            if x + span > room:
                lines, x = [*lines, []], 0
            lines[-1].append((Laid("" if first else label, part, x, 0, own), x + span))
            x += span + gap
    laid, y = [], 0
    for line in filter(None, lines):
        y += _LABEL * any(part.label for part, _ in line)
        indent = (room - line[-1][1]) // 2
        laid += [part._replace(x=part.x + indent, y=y) for part, _ in line]
        y += max(_tall(part.width) for part, _ in line) + 5
    return laid, y


def lay_out(table: Scene) -> Iterator[tuple[Row, int, int, list[Laid]]]:
    """Each row with its top and bottom, and its cards as large as they can be between them."""
    unit = (SIZE[1] - _MARGIN) / sum(row.share for row in table.rows)
    edge = float(_MARGIN)
    for row in table.rows:
        top, edge = round(edge), edge + row.share * unit
        bottom = round(edge) - _MARGIN // 2
        room = bottom - top - _HEADING
        for width in range(_WIDEST, 10, -2):
            laid, height = _flow(row.groups, width, _SIDE - 4 * _MARGIN)
            if height <= room:
                break
        x, y = 2 * _MARGIN, top + _HEADING + (room - height) // 2
        yield row, top, bottom, [part._replace(x=part.x + x, y=part.y + y) for part in laid]


def paint(table: Scene) -> Image.Image:
    image = Image.new("RGB", SIZE, _FELT)
    draw = ImageDraw.Draw(image)
    for row, top, bottom, laid in lay_out(table):
        box = _MARGIN, top, _SIDE - _MARGIN, bottom
        draw.rounded_rectangle(box, 10, _BAND, _GOLD if row.on_turn else None, 2)
        x = _write(image, 2 * _MARGIN, top + 4, row.title, 16, _GOLD if row.on_turn else _WHITE)
        _write(image, x + 10, top + 6, row.note, 14, _PALE)
        for label, cards, x, y, width in laid:
            _write(image, x, y - _LABEL - 1, label, 13, _PALE)
            for card in cards:
                image.paste(_card(card, width), (x, y), _card(card, width))
                x += _step(card, width)
    draw.rectangle((_SIDE, 0, *SIZE), _DARK)
    _paint_side(image, table)
    return image


@lru_cache(1024)
def _wrapped(text: str, size: int) -> list[str]:
    lines: list[str] = []
    for word in text.split():
        if lines and _length(f"{lines[-1]} {word}", size) < SIZE[0] - _SIDE - 2 * _MARGIN:
            lines[-1] += f" {word}"
        else:
            lines.append(word)
    return lines


def _paint_side(image: Image.Image, table: Scene) -> None:
    left, right, y = _SIDE + _MARGIN, SIZE[0] - _MARGIN, _MARGIN
    name, _, rest = table.title.partition(", ")
    _write(image, left, y, name, 26, _WHITE)
    _write(image, left, y + 36, rest, 14, _PALE)
    for place, line in enumerate(_wrapped(table.status, 16)):
        _write(image, left, y + 64 + 20 * place, line, 16, _GOLD)
    y += 116
    seats = len(table.sheet.lines[0][1])
    lines = [("player", tuple(range(seats))), *table.sheet.lines]
    for place, (name, cells) in enumerate(lines):
        last = place == len(lines) - 1
        if place == 1 or last:
            ImageDraw.Draw(image).line((left, y + 1, right, y + 1), _BAND, 2)
            y += 5
        _write(image, left, y, name, 15, _WHITE if last else _PALE)
        for seat, cell in enumerate(map(str, cells)):
            x = right - (seats - 1 - seat) * (128 // seats) - _lettering(cell, 15).width
            _write(image, x, y, cell, 15, _GOLD if last else _WHITE)
        y += 21
    y += 16
    news = [_wrapped(line, 14) for line in table.news]
    while sum(18 * len(lines) + 4 for lines in news) > SIZE[1] - y - 4:
        del news[1 if len(news) > 2 else 0]  # the first is the move itself
    for paragraph in news:
        for line in paragraph:
            _write(image, left, y, line, 14, _PALE)
            y += 18
        y += 4


def _palette(table: Scene) -> Image.Image:
    """Colours for a whole game: those of one table, and of every kind of card."""
    sample = paint(table)
    for place, card in enumerate(("KH", "QS", "JD", "K", "Q", "J", "9", "9C", "9H", FACE_DOWN)):
        sample.paste(_card(card, 64), (70 * place, 0), _card(card, 64))
    return sample.quantize(_UNCHANGED, Image.Quantize.FASTOCTREE)


def write_gif(tables: Iterable[Scene], file: IO[bytes]) -> None:
    """Frame by frame, each as its change from the last; `Image.save` would hold them all."""
    last = palette = None
    for table in tables:
        palette = palette or _palette(table)
        frame = paint(table).quantize(palette=palette, dither=Image.Dither.NONE)
        pixels = np.array(frame)
        if last is None:
            frame.putpalette([*(palette.getpalette() or ()), 0, 0, 0])  # room for _UNCHANGED
            file.writelines(GifImagePlugin.getheader(frame, info={"loop": 0})[0])
        else:
            frame.frombytes(np.where(pixels == last, _UNCHANGED, pixels).tobytes())
        to_read = 1000 * (1 + len(table.news) // 4)  # milliseconds
        file.writelines(
            GifImagePlugin.getdata(frame, duration=to_read, disposal=1, transparency=_UNCHANGED)
        )
        last = pixels
    file.write(b";")
