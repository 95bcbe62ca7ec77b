"""Tables as papers print them: LaTeX, and cells that hold a value with its error or a range."""

import re

NUMBER = r"(?:[-+−]?(?:\d+(?:[.,]\d+)*\.?|[.,]\d+)(?:[ed][-+−]?\d+)?|nan|inf)"
PLUS_MINUS = r"\s*(?:±|\+/?-|\\pm)\s*"
# Each form, and what its parts add to the column's name.
_COMPOUNDS = {
    rf"({NUMBER}){PLUS_MINUS}({NUMBER})": ("", " error"),
    rf"({NUMBER})\s*\^?\+({NUMBER})\s*[_/]?[-−]({NUMBER})": ("", " error high", " error low"),
    rf"({NUMBER})\s*_[-−]({NUMBER})\s*\^\+({NUMBER})": ("", " error low", " error high"),
    rf"({NUMBER})\s*(?:--?|[–—−]|to)\s*({NUMBER})": (" low", " high"),
}
_ANY_VALUE = re.compile("|".join([NUMBER, *_COMPOUNDS]), re.IGNORECASE)
_LATEX = {
    r"\\(tablenotemark|footnote|tnote|label|cline|cmidrule)(\([lr]+\))?\{[^{}]*\}": "",
    r"\\multicolumn\{1\}\{[^{}]*\}": "",
    r"\\(tablehead|d?colhead|text[a-z]*|math[a-z]*|rm|hline|[a-z]+rule|nodata|[cl]?dots|phn)\b": "",
    r"\\micron|\\mu\s*\$?\s*\}?\s*\{?m": "um",
    r"\\\\(\[[^\]]*\])?|[{}$]|\\(?=[%_])": "",
    r"\\[,;! ]|~": " ",
}


def is_value(cell: str) -> bool:
    return bool(_ANY_VALUE.fullmatch(cell))


def without_latex(lines: list[str]) -> list[str]:
    """Return the same lines as plain rows with & between. Other commands become comments."""
    plain: list[str] = []
    for line in lines:
        if line.lstrip().startswith("\\") and "&" not in line and "colhead" not in line:
            line = f"% {line}"
        for pattern, replacement in _LATEX.items():
            line = re.sub(pattern, replacement, line)
        # A row may run over several lines.
        if plain and lines[len(plain) - 1].rstrip().endswith("&"):
            line = plain[-1] + line
            plain[-1] = ""
        plain.append(line)
    return plain


def expanded(cells: list[str]) -> dict[str, list[str]]:
    """Return a column's parts, by what each adds to its name. Its first value decides its form."""
    first = next(filter(is_value, cells[:100]), "")
    for pattern, suffixes in _COMPOUNDS.items():
        if re.fullmatch(pattern, first, re.IGNORECASE) and not re.fullmatch(NUMBER, first, re.IGNORECASE):
            matches = [re.fullmatch(pattern, cell, re.IGNORECASE) for cell in cells]
            rows = [
                match.groups() if match else (cell, "", "")
                for match, cell in zip(matches, cells, strict=True)
            ]
            return {suffix: [row[at] for row in rows] for at, suffix in enumerate(suffixes)}
    return {"": cells}
