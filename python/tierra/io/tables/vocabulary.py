"""The names that known tools give their columns, and the words from which any other name is understood."""

_EUREKA_SUFFIX = r"(?P<of>(_(pl|ch)\d+)*)(?P<power>\^2)?_(?P<part>value|errorneg|errorpos)"

TOOLS = {
    "Eureka!": {
        # A 2 counts the limb. Only ^2 squares.
        rf"(rp|rprs){_EUREKA_SUFFIX}": r"rprs \g<power> \g<of> \g<part>",
        rf"(rp|rprs)2{_EUREKA_SUFFIX}": r"rprs \g<power> limb \g<of> \g<part>",
    },
    "exoTEDRF": {r"dppm2(_err)?": r"depth ppm limb \1", r"dppm(_.*)?": r"depth ppm \1"},
    "PandExo": {"spectrum_w_rand": "depth", "error_w_floor": "error"},
    "Tiberius": {"wlow(.*)": r"wavelength low \1", "wup(.*)": r"wavelength high \1"},
    "NASA Exoplanet Archive": {
        "pl_trandep|plntransdep": "depth percent",
        "(pl_trandep|plntransdep)err1": "depth error high",
        "(pl_trandep|plntransdep)err2": "depth error low",
        "pl_ratrorerr1": "ratio error high",
        "pl_ratrorerr2": "ratio error low",
        "(pl_trandep|plntransdep|pl_ratror)lim": "flag",
        "(pl_tranmid|plntranmid).*": "time",
        "especlipdep.*": "eclipse",
        "pl_name|plnt?name": "planet",
    },
    "stctm, and plotting scripts": {
        "x|w": "wavelength",
        "xerr|dx|dw": "half width",
        "y|yval": "depth",
        "(yerr|dy$|e$)(.*)": r"error \2",
        "(.+)_e": r"\1 error",
    },
}
"""For each tool: a whole name, in lower case, and what it says in the words below."""

SUPERSEDED = {"spectrum": "spectrum_w_rand"}
"""PandExo's `spectrum` has no noise, and is not the depth beside the one that has."""

WORDS = {
    "wavelength": "wavelength wavelengths wavelng wavelen wave waves wav wl wls wlc wlen wv wvl wvs lam "
    "lamb lambda λ",
    "width": "width widths wdth wid bw hw fw binsize size delta δ δλ dwl dwv dwave dlam dlambda dλ bandwidth",
    "depth": "depth depths dppm trandep transdep radius radii",
    "ratio": "ratio ratror",
    "squared": "squared square sq",
    # These also begin names such as transit_time, so they mean a depth only with no unknown word beside them.
    "perhaps depth": "transit transmission tran trans tr td dep spectrum spec",
    "error": "error errors err errs unc uncert uncertainty uncertainties sig sigma σ std stddev "
    "stdev sd ebar",
    "low": "low lower lo min minimum minus neg negative left start down blue l m n 16",
    "high": "high higher hi hig hih up upp upper max maximum plus pos positive right end stop red u p h 84",
    "eclipse": "eclipse ecl fp fpfs fpfstar emission occultation secondary dayside",
    "other": "model fit bestfit resid residual residuals author authors url time duration index ld "
    "optical snr rms",
    "bad": "quality qual flag flags flagged bad badpix ignore ignored dq mask masked reject "
    "rejected exclude excluded outlier",
    "good": "good use used valid keep ok include included",
    "segment": "order detector det nrs chip instrument instr inst channel grating grism disperser "
    "filter segment mode dataset visit group",
    "reduction": "reduction pipeline planet target",
    "centre": "central center centre centers centres cen mid middle",
    "extent": "half full",
    "filler": "bin bins band edge edges value val bar in of on the is pl pln ve km pixel name id "
    "number no offset spectral obs observing observed measured data mean med median avg average weighted "
    "binned combined joint final best total abs absolute 68",
    # Each makes a number something other than a depth or its error.
    "foreign": "sqrt root rel relative frac fractional norm normalised normalized scaled var variance weight "
    "inv inverse diff difference ci conf confidence 90 95 99",
}

HARMLESS = (
    r"eureka|tiberius|firefly|tshirt|exo|tic|exotic|jedi|exotedrf|jwst|hst|nirspec|niriss|nircam|miri|prism|soss|lrs"
    r"|visit|order|nrs|limb|planet|\d|\d{3,}|0\d|[a-wyz]\d"
)
"""Words that say whose or which a depth is, as R100 does too, and so cannot change what it means."""
