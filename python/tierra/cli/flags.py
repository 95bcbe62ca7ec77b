"""The library's advice, in the words of the command line.

The library names an option as Python does, between backticks. Only here does it become a flag.
"""

import re

_KEYWORD = re.compile(r"`(?P<owner>read_grid\(|star\.)?(?P<name>[a-z_]+)=(?P<value>[^`]*?)\)?`")
_BETWEEN = re.compile(r"`between\(([^,`]+), ([^)`]+)\)`")
_PLAIN_WORD = re.compile(r"[\w.,:=+/-]+")


def _flag(match: re.Match[str]) -> str:
    name = match["name"].replace("_", "-")
    if match["owner"] == "star.":
        name = f"star-{name}"
    elif match["owner"] and name.endswith("-unit"):
        name = f"model-{name}"
    value = match["value"]
    if value == "False":
        return f"--no-{name}"
    if value in ("", "True"):
        return f"--{name}"
    if _PLAIN_WORD.fullmatch(value.strip("'")):
        value = value.strip("'")
    return f"--{name} {value}"


def with_flags(text: str) -> str:
    """Turn `depth_unit='ppm'` into --depth-unit ppm, and the like."""
    text = text.replace("`rescaled(source=)`", "--from-planet")
    return _BETWEEN.sub(r"--range \1:\2", _KEYWORD.sub(_flag, text))
