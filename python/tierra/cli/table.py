"""Every command and option. This one table drives the parsing and the help."""

from typing import Any, NamedTuple


class Option(NamedTuple):
    name: str
    value: str
    """A placeholder, or empty for a switch."""
    help: str
    required: bool = False
    repeats: bool = False
    group: str = "options"
    """Its heading in the help."""

    @property
    def key(self) -> str:
        return self.name.replace("-", "_")


class Command(NamedTuple):
    summary: str
    example: str
    options: tuple[Option, ...]
    argument: str = ""
    notes: str = ""
    switches_terms: bool = False
    """Whether it also has an option to switch off each term of the model."""


def _grouped(group: str, *options: Option, **changes: Any) -> list[Option]:
    return [option._replace(group=group, **changes) for option in options]


_OUTPUT = Option("output", "DIR", "new directory for the results", required=True)
_SCHEDULER = Option("scheduler", "ADDRESS", "run on a Dask cluster (needs the dask extra)")
_FIGURE = Option("figure", "FILE", "draw it to a new .png, .pdf or .svg file")
COMMON = (
    Option("threads", "N", "threads and worker processes (default: the CPUs given to this job)"),
    Option("help", "", "show this help"),
)
GRID_READING = (
    Option("pattern", "PATTERN", "names of text models, such as 'model_{log_metallicity}_{tint}.txt'"),
    Option("parameters", "FILE", "a table of the models' file names and parameters"),
    Option("metallicity", "SCALE", "linear or log, where the grid leaves it open"),
    Option("carbon-to-oxygen", "SCALE", "absolute, or the solar ratio that its values multiply"),
    Option("drop", "NAMES", "parameters to leave out, with commas between"),
    Option("verbatim", "", "keep unconverged and truncated models, and PICASO's outputs"),
    Option("model-name", "TEXT", "what tables and figures call the grid"),
    Option("model-wavelength-unit", "UNIT", "as --wavelength-unit, for text models and cubes"),
    Option("model-depth-unit", "UNIT", "as --depth-unit, for text models and cubes"),
)
_MODEL = "the model"
_NAME = Option("name", "TEXT", "what tables and figures call the spectrum, such as 'NIRSpec G395H'")
SPECTRUM_READING = (
    _NAME,
    Option("wavelength-unit", "UNIT", "um, nm, angstrom, mm, cm or m"),
    Option("depth-unit", "UNIT", "fraction, percent, ppt, ppm or radius-ratio"),
    Option("error-unit", "UNIT", "the same, if the errors' unit is not the depths'"),
    Option("width", "KIND", "full or half, where the spacing does not tell"),
    Option("columns", "ROLES", "each column's role, such as wavelength,width,depth,error"),
    Option("reduction", "NAME", "which of several reductions, by name or number"),
    Option("flags", "RULE", "drop-nonzero, keep-nonzero or ignore"),
)
SPECTRUM_RESPONSE = (
    Option("covariance", "FILE", "the depths' covariance matrix, as text or .npy"),
    Option("resolving-power", "R", "a Gaussian line-spread function: a number, or a table's file"),
    Option("throughput", "FILE", "a table of weights within bins"),
)
CRITERIA = (
    Option("minimum-states", "N", "fewest calibration and validation states (default 10)"),
    Option("score-quantile", "Q", "calibration quantile of the chi-square threshold (default 0.9)"),
    Option("minimum-acceptance", "SHARE", "floor on validation acceptance (default 0.7)"),
    Option("minimum-accepted-coverage", "SHARE", "floor on coverage among those accepted (default 0.85)"),
    Option("maximum-width", "DEX", "widest interval to accept (default 0.6)"),
)
_PLANET = Option("planet", "VALUES", "mass=,radius=,star_radius=,temperature=; see below")
_OPACITIES = Option("opacities", "DIR", "a folder of opacity tables (default: the one that was fetched)")
_ATMOSPHERE = (
    Option("chemistry", "KIND", "free, equilibrium, quenched, or either of those two (the default)"),
    Option("gases", "GASES", "those that absorb, with commas between (default: all that can matter)"),
    Option("free", "GAS", "give this gas a mixing ratio of its own, log_GAS"),
    Option("without", "GAS", "leave out this gas's opacity"),
    Option("line-lists", "GAS=NAME", "choose among a gas's tables, as H2O=HITEMP"),
)
_MODEL_RESOLVING_POWER = Option(
    "model-resolving-power", "POWER", "of the models (default: chosen from the data)"
)
_PLANET_NOTES = (
    "The planet's mass and transit radius are in Jupiter units, or as mass=8.6earth,radius=2.6earth;\n"
    "the star's radius is in solar radii, and the equilibrium temperature in kelvin.\n"
    "The mass may have a mass_error. In its place, give gravity= in m/s2, mass_limit= or mass=unknown.\n"
)
_ROLES = ("support", "calibration", "validation", "observation")

COMMANDS = {
    "fit": Command(
        "estimate an atmosphere's composition from spectra, or say why it cannot be done",
        "fit --planet mass=0.28,radius=1.279,star_radius=0.932,temperature=1170 --spectrum planet.csv "
        "--output result",
        (
            *_grouped(
                "for a first fit",
                _PLANET,
                _OPACITIES,
                Option(
                    "grid",
                    "PATH",
                    "in place of the planet, models in a folder, zip or netCDF cube; repeat for rivals",
                    repeats=True,
                ),
                Option("spectrum", "FILE", "observed spectrum; repeat for a joint fit", repeats=True),
                _OUTPUT,
                Option("range", "LOW:HIGH", "fit only bins inside these microns; either end may be left out"),
                _NAME._replace(repeats=True),
            ),
            *_grouped(
                "what to estimate",
                Option("target", "NAME", "the quantity to judge and quote (default log_metallicity)"),
                Option("level", "P", "the interval's probability (default 0.9)"),
                Option(
                    "prior", "NAME=PRIOR", "LOW:HIGH, MEAN+-SD or a fixed value; repeatable", repeats=True
                ),
                Option("maximum-width", "WIDTH", "widest 90% interval to accept (default: any)"),
            ),
            *_grouped("the atmosphere; several chemistries are rivals", *_ATMOSPHERE, repeats=True),
            *_grouped("the atmosphere; several chemistries are rivals", _MODEL_RESOLVING_POWER),
            *_grouped(
                "bins and detectors",
                Option("mask", "LOW:HIGH", "drop bins that overlap these microns; repeatable"),
                Option("split", "MICRON", "start a segment, with its own offset, here; repeatable"),
                Option("tie", "A,B", "give these segments one offset, by name or number; repeatable"),
                *SPECTRUM_RESPONSE,
                repeats=True,
            ),
            *_grouped(
                "unocculted spots and faculae",
                Option("star", "PATH", "a folder of PHOENIX or BT-Settl spectra, or a table of spectra"),
                Option("star-temperature", "K", "temperature of the star's photosphere"),
                Option("star-gravity", "LOGG", "its log g in cgs, if the folder has several"),
                Option(
                    "tie-spots",
                    "A,B",
                    "these data sets, or all, share their spots (default: each has its own); repeatable",
                    repeats=True,
                ),
            ),
            *_grouped("if a spectrum is refused or misread", *SPECTRUM_READING[1:], repeats=True),
            *_grouped("reading a grid", *GRID_READING, repeats=True),
            *_grouped(
                _MODEL,
                Option(
                    "model-error",
                    "WIDTH",
                    "error between codes, in the target's unit (default: calibrated); 0 for none",
                ),
                Option(
                    "discrepancy-length",
                    "WIDTH",
                    "the discrepancy's correlation length in ln(wavelength) (default 0.045)",
                ),
            ),
            Option("settings", "FILE", "TOML file with any of these settings; options override it"),
            Option("seed", "N", "random seed (default 0)"),
            Option("effective-samples", "N", "fewest effective samples (default 2000)"),
            Option("no-self-test", "", "skip the test on held-out models"),
            Option("fit-only", "", "skip an atmosphere's detections, exclusions and test of the star"),
            Option(
                "figure-bins", "N", "points in the spectrum's figures (default: as many as show the features)"
            ),
            Option("no-figures", "", "write the tables and the page without figures"),
            _SCHEDULER,
        ),
        notes=_PLANET_NOTES
        + "An option that says how to read a file applies to the --grid or --spectrum before it,\n"
        "or to all of them if it comes first. --range and --mask apply to every spectrum.",
        switches_terms=True,
    ),
    "grid": Command(
        "make a grid for a planet: compute one, or rescale another planet's",
        "grid --planet mass=0.28,radius=1.279,star_radius=0.932,temperature=1170 --range 2.85:5.2 "
        "--output grid.nc",
        (
            _PLANET._replace(required=True),
            Option("output", "FILE", "new netCDF cube", required=True),
            Option("range", "LOW:HIGH", "the microns to cover, a little wider than the data"),
            _OPACITIES,
            Option(
                "axis",
                "NAME=NODES",
                "LOW:HIGH:COUNT, or values with commas between; repeatable",
                repeats=True,
            ),
            Option("cloud-top", "", "add the axis log_cloud_top, in log10 bar"),
            _ATMOSPHERE[0]._replace(help="equilibrium (default), quenched or free"),
            *_grouped("options", *_ATMOSPHERE[1:], repeats=True),
            _MODEL_RESOLVING_POWER._replace(help="of the models, at most that of the tables (default 200)"),
            Option("checkpoint", "FILE", "keep finished nodes here, and resume from them"),
            _SCHEDULER,
            Option("from", "GRID", "rescale this grid, and compute nothing"),
            Option("from-planet", "VALUES", "the planet that it is for, if its files do not say"),
            *GRID_READING,
        ),
        notes=_PLANET_NOTES + "The axes are log_metallicity, carbon_to_oxygen and temperature.",
    ),
    "inspect": Command(
        "say how a spectrum or a grid is read",
        "inspect planet.csv --figure planet.png",
        (_FIGURE, *SPECTRUM_READING, *SPECTRUM_RESPONSE, *GRID_READING),
        "PATH",
    ),
    "demo": Command(
        "fit an atmosphere and a grid, and run the protocol and the audit, on stand-ins",
        "demo --output demo-output",
        (_OUTPUT,),
    ),
    "audit": Command(
        "accept or abstain on one observation, by exact enumeration of a finite support",
        "audit --support s --calibration c --validation v --observation o --output audit.json",
        (
            *(Option(role, "DIR", f"the {role} bundle", required=True) for role in _ROLES),
            Option("output", "FILE", "new JSON report", required=True),
            *CRITERIA,
        ),
    ),
    "fetch": Command(
        "download opacity tables (4 GB), or the protocol's published inputs (335 MB)",
        "fetch --opacities --output input_data",
        (
            _OUTPUT,
            Option("opacities", "", "get the opacity tables, which later fits then use by default"),
            Option("gases", "GASES", "only these gases' tables, with commas between", repeats=True),
            Option("base-url", "URL", "a mirror of petitRADTRANS's library, or of Zenodo's records"),
        ),
    ),
    "prepare": Command(
        "bin a grid onto the protocol's instrument",
        "prepare --archive RCTE_cloud_free.zip --instrument FIREFLy_transit_spec.h5 --output rcte",
        (
            Option("archive", "PATH", "zip, folder or netCDF cube of models", required=True),
            Option(
                "instrument", "FILE", "wavelengths and errors; observed depths are not used", required=True
            ),
            _OUTPUT,
            Option("family", "NAME", "rcte (default) or photochemical, which are pinned, or custom"),
            *GRID_READING,
            _SCHEDULER,
        ),
    ),
    "protocol": Command(
        "compare neural, ridge and exact-grid estimators under the frozen gates",
        "protocol --grid rcte --external-grid photochemical --output run",
        (
            Option("grid", "DIR", "prepared grid", required=True),
            Option("external-grid", "DIR", "prepared grid of another model family"),
            Option("config", "FILE", "configuration, or a shipped one's name (default physical-grid-v1)"),
            _OUTPUT,
            Option("smoke", "", "a quick check of the machinery, which passes no gate"),
            _SCHEDULER,
        ),
    ),
    "replay": Command(
        "check a stored protocol run, fit or audit report by recomputing it",
        "replay run --figure run.png",
        (_FIGURE, *(Option(role, "DIR", f"for an audit report, its {role} bundle") for role in _ROLES)),
        "PATH",
    ),
}


def options_of(command: Command) -> list[Option]:
    """Return all of a command's options. The terms load NumPy, so only a command that has them asks."""
    switches = []
    if command.switches_terms:
        from tierra.fitting.settings import SWITCHES

        for name, effect in SWITCHES.items():
            switches.append(Option(f"no-{name.replace('_', '-')}", "", effect, group=_MODEL))
    return [*command.options, *switches, *COMMON]
