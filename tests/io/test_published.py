"""Every published spectrum must go on being read as published.tsv has it."""

import csv
from pathlib import Path

import numpy as np
import pytest

import tierra
from tierra.fitting.inputs.segments import segment_labels


def rows_of(path):
    return list(csv.DictReader(path.read_text(encoding="utf-8").splitlines(), delimiter="\t"))


TABLE = rows_of(Path(__file__).parent / "published.tsv")


def reading_of(path, options):
    words = options.split()
    keywords = {
        flag[2:].replace("-", "_"): value for flag, value in zip(words[::2], words[1::2], strict=True)
    }
    spectrum = tierra.read_spectrum(path, **keywords)
    labels = segment_labels([spectrum], gaps=True, splits=[]).tolist()
    return {
        "bins": str(len(spectrum)),
        "median_depth": f"{np.median(spectrum.depth):.5g}",
        "first_error": f"{spectrum.sigma[0]:.4g}",
        "segments": " ".join(str(labels.count(label)) for label in dict.fromkeys(labels)),
    }


@pytest.mark.parametrize("row", TABLE, ids=lambda row: row["file"])
def test_each_file(row, reference_data):
    path = reference_data / "published" / row["file"]
    if row["bins"] == "eclipse":
        with pytest.raises(tierra.InputError, match="eclipse"):
            reading_of(path, row["options"])
    else:
        assert reading_of(path, row["options"]).items() <= row.items()


def test_the_table_has_every_file_and_each_planet_with_only_its_listed_options(reference_data):
    folder = reference_data / "published"
    files = [
        path for part in ("planets", "spectra") for path in (folder / part).iterdir() if path.suffix != ".tsv"
    ]
    options = {row["file"]: row["options"] for row in TABLE}
    assert options.keys() == {path.relative_to(folder).as_posix() for path in files}
    for row in rows_of(folder / "planets/planets.tsv"):
        assert options[f"planets/{row['file']}"] == row["options"]
