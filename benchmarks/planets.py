"""The default atmosphere on published spectra, beside their papers: `python -m benchmarks.planets`."""

import csv
import warnings

import tierra
from benchmarks.common import has_reference_data, reference_data
from benchmarks.population import opacities
from tierra.report.quantities import quoted

_PLANET = ("mass", "radius", "star_radius", "temperature")


def rows():
    with (reference_data() / "published/planets/planets.tsv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file, delimiter="\t"))


def atmosphere_and_spectrum(row):
    air = tierra.Atmosphere(tierra.Planet(**{name: float(row[name]) for name in _PLANET}), opacities())
    words = row["options"].split()
    options = {flag[2:].replace("-", "_"): value for flag, value in zip(words[::2], words[1::2], strict=True)}
    spectrum = tierra.read_spectrum(reference_data() / "published/planets" / row["file"], **options)
    return air, spectrum.between(*air.span)


def _papers_range(row):
    low, high = row["log_metallicity_low"], row["log_metallicity_high"]
    return f"{low} to {high}" if high else low and f"> {low}"


def _meets(found, row):
    if found.reasons or not row["log_metallicity_low"]:
        return ""
    low, high = float(row["log_metallicity_low"]), float(row["log_metallicity_high"] or "inf")
    return "yes" if found.lower <= high and found.upper >= low else "no"


def report():
    print("\n| Planet | Data | Log metallicity, or why not | Paper | Meets it | Chi-square / bins |")
    print("|---" * 6 + "|")
    for row in rows():
        air, spectrum = atmosphere_and_spectrum(row)
        found = tierra.fit(air, spectrum)
        result = ", ".join(found.reasons) or quoted(found.interval).text
        cells = [row["planet"], row["instrument"], result, _papers_range(row), _meets(found, row)]
        print(f"| {' | '.join(cells)} | {found.chi2:.0f} / {len(spectrum)} |", flush=True)


if __name__ == "__main__" and has_reference_data():
    warnings.simplefilter("ignore", tierra.Notice)
    report()
