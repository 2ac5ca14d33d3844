"""What stands above the rows of a label file: titles, and a header that names the columns."""

import re
from collections.abc import Mapping, Sequence

_VALUE = re.compile(r"[-+−]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan|inf|n/a|#[a-z/0]+[!?]|#n/a")
_SPREADSHEET_ERROR = re.compile(r"#([A-Z/0]+[!?]|N/A)")
_SPELLINGS = {
    "frame": r"frame(id|no|number|index)?",
    "track": r"id|(track|object)(id)?",
    "class": r"(class|category|label)(id)?|cls",
    "x": r"x1?|xmin|(bb)?left",
    "y": r"y1?|ymin|(bb)?top",
    "w": r"w|(bb)?width",
    "h": r"h|(bb)?height",
    "x2": r"x2|xmax|right",
    "y2": r"y2|ymax|bottom",
    "centre": r"c[xy]|[xy]c|[xy]cent(er|re)|cent(er|re)[xy]",
    "score": r"score|conf(idence)?|flag|notignored",
    "seen": r"vis(ibility)?",
    "z": r"(world|w)?z(3d)?",
}


def is_comment(line: str) -> bool:
    return line.startswith("#") and not _SPREADSHEET_ERROR.match(line)


def is_heading(line: str) -> bool:
    """A first row with a slip in it is still mostly values, so it is reported, not skipped."""
    parts = words(line)
    values = [word for word in parts if _VALUE.fullmatch(word.lower())]
    return is_comment(line) or _counts_columns(parts) or 2 * len(values) <= len(parts)


def words(line: str) -> list[str]:
    return re.findall(r'[^\s,;"]+', line if not is_comment(line) else line.lstrip("#"))


def is_header(cells: Sequence[str], columns: Sequence[str]) -> bool:
    named = sum(map(bool, _titles(cells, columns)))
    return len(cells) >= len(columns) and 2 * named >= len(columns)


def find_places(cells: Sequence[str], names: Sequence[str]) -> dict[str, int]:
    """The column of each of `names` that a header has. If it keeps their order, a title that is
    not known stands for the name in its place."""
    titles = _titles(cells, names)
    places = {title: place for place, title in enumerate(titles) if title}
    if all(title in names and names.index(title) == place for title, place in places.items()):
        usual = zip(names, range(len(cells)), strict=False)
        # Without a class or a z, only the last three of ten columns tell MOT15 from VisDrone.
        if "z" in places:
            unread = ["class", "seen"]
        else:
            unread = ["seen", "z"] if "class" in places or len(cells) < len(names) else []
        places |= {name: place for name, place in usual if name not in unread}
    return {name: places[name] for name in names if name in places}


def doubtful_title(cells: Sequence[str], places: Mapping[str, int], names: Sequence[str]) -> str:
    """An unknown title where MOT has its flag or class. Empty if there is none."""
    titles = _titles(cells, names)
    for offset, name in enumerate(("score",) if "z" in places else ("score", "class"), 1):
        place = places.get("h", len(cells)) + offset
        if name in names and name not in places and place < len(cells) and not titles[place]:
            return cells[place]
    return ""


def _titles(cells: Sequence[str], names: Sequence[str]) -> list[str | None]:
    if _counts_columns(numbered := [cell for cell in cells if cell]):
        return [None] * (len(cells) - len(numbered)) + list(names[: len(numbered)])
    titles: list[str | None] = []
    for cell in cells:
        bare = re.sub(r"\(.*\)|\[.*\]|[\W_]", "", cell.lower())
        found = (name for name, spelling in _SPELLINGS.items() if re.fullmatch(spelling, bare))
        # MOT15 has a second x and y, of the world.
        titles.append(next((name for name in found if name not in titles), None))
    return titles


def _counts_columns(cells: Sequence[str]) -> bool:
    """As pandas does where they have no names. Four numbers could be a box."""
    return len(cells) > 4 and list(cells) == [str(place) for place in range(len(cells))]
