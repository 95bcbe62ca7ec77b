"""The atmosphere's speed, beside petitRADTRANS, TauREx and nautilus."""

import logging
import shutil
import time
from contextlib import contextmanager
from functools import cache, partial
from importlib.util import find_spec

import h5py
import numpy as np

import tierra
from benchmarks.commands import command, fresh, measured_command
from benchmarks.common import atmosphere_opacities, best_time, has_reference_data, python, reference_data, row
from benchmarks.fitting import yardstick
from helpers import WASP_39
from opacity_tables import write_full_size
from tierra import example, kernels
from tierra.planet import planet_of
from tierra.tasks import single_threaded_blas

RANGE = (2.85, 5.2)
PLANET = ",".join(f"{name}={value}" for name, value in vars(WASP_39).items() if value)
_POINT = {"temperature": 1000.0} | {f"log_{gas}": -4.5 for gas in example.GASES}
_FIRST_USE = """
import sys, time, tierra, tierra.planet
air = tierra.Atmosphere(tierra.planet.planet_of(sys.argv[1]), sys.argv[2], "free", sys.argv[3], (0.6, 12))
start = time.perf_counter()
air()
# The peak that getrusage gives would include that of the parent.
print(time.perf_counter() - start, open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""


@contextmanager
def one_core():
    kernels.set_threads(1)
    with single_threaded_blas():
        yield
    kernels.set_threads(None)


@cache
def petitradtrans_call():
    """One pass of its transfer on 113 levels, with the chemistry already done."""
    model = tierra.PetitRadtrans(WASP_39, RANGE, atmosphere_opacities(), chemistry="free")
    columns, _ = model.atmosphere.columns_at(_POINT, model._recipe)
    with one_core():
        return best_time(lambda: model._radii(columns, 0, 9.1e7), 20)


def taurex_call(air):
    from taurex.cache import GlobalCache
    from taurex.cache.ktablecache import KTableCache
    from taurex.chemistry import ConstantGas, TaurexChemistry
    from taurex.contributions import AbsorptionContribution, RayleighContribution
    from taurex.log import disableLogging
    from taurex.model import TransmissionModel
    from taurex.planet import Planet
    from taurex.stellar import BlackbodyStar
    from taurex.temperature import Isothermal

    disableLogging()
    (folder := fresh()).mkdir()
    for gas, table in air.absorbers.lines.items():
        with h5py.File(shutil.copyfile(table.path, folder / f"{gas}_R100.h5"), "r+") as file:
            file["p"].attrs["units"] = "bar"
            file.require_dataset("ngauss", (), int, data=16)
    GlobalCache()["opacity_method"] = "ktables"
    KTableCache().set_ktable_path(str(folder))
    chemistry = TaurexChemistry(["H2", "He"], 0.17)
    for gas in air.absorbers.lines:
        chemistry.addGas(ConstantGas(gas, 10**-4.5))
    model = TransmissionModel(
        Planet(0.28, 1.279),
        BlackbodyStar(5400, 0.932),
        temperature_profile=Isothermal(1000),
        chemistry=chemistry,
        nlayers=100,
        atm_min_pressure=1e-2,
        atm_max_pressure=1e6,
    )
    lines = AbsorptionContribution()
    # TauREx 3.4 offers its lines a buffer that has no room for g-points.
    lines.prepare = lambda model, grid, _out: AbsorptionContribution.prepare(lines, model, grid)
    model.add_contribution(lines)
    model.add_contribution(RayleighContribution())
    model.build()
    wavenumbers = np.linspace(1e4 / RANGE[1], 1e4 / RANGE[0], 60)
    with one_core():
        return best_time(lambda: model.model(wavenumbers), 20)


def spectrum():
    """The atmospheres differ from one another about as a posterior's samples do."""
    air = tierra.Atmosphere(WASP_39, atmosphere_opacities(), "free", wavelengths=RANGE)
    count = 4096
    rng = np.random.default_rng(0)
    points = {name: value + rng.uniform(-1, 1, count) for name, value in _POINT.items()}
    points["temperature"] = rng.uniform(850, 1150, count)
    with one_core():
        each = best_time(lambda: air(**points)) / count
        alone = best_time(lambda: air(**_POINT))
    peers = {"TauREx": taurex_call(air)} if find_spec("taurex") else {}
    if find_spec("petitRADTRANS"):
        peers["petitRADTRANS"] = petitradtrans_call()
    for name, seconds in peers.items():
        row("One spectrum of many, 7 gases, one core", each, name, seconds)
    fastest = min(peers, key=peers.get, default="")
    row("A call for one spectrum", alone, fastest, peers.get(fastest))


def g395h():
    return reference_data() / "published/planets/WASP-39b_NIRSpec-G395H.nc"


def nested(result):
    """Return nautilus's calls, its ln Z and its 5th, 50th and 95th percentiles of the target."""
    from nautilus import Sampler
    from scipy.stats import truncnorm

    logging.disable(logging.INFO)
    density = result.log_density
    low, high = density.bounds.T

    def prior(unit):
        points = low + unit * (high - low)
        for at, parameter in enumerate(result.model.free):
            if parameter.normal:
                mean, sd = parameter.normal
                points[:, at] = truncnorm.ppf(
                    unit[:, at], (low[at] - mean) / sd, (high[at] - mean) / sd, mean, sd
                )
        return points

    sampler = Sampler(
        prior, density.log_likelihood, len(low), n_live=1000, vectorized=True, pass_dict=False, seed=0
    )
    with single_threaded_blas():
        sampler.run(n_eff=2000, discard_exploration=True)
    points, log_weights, _ = sampler.posterior()
    target = points[:, density.names.index(result.target.name)]
    ends = np.quantile(target, [0.05, 0.5, 0.95], weights=np.exp(log_weights), method="inverted_cdf")
    return sampler.n_like, sampler.log_z, ends


def atmosphere_fit():
    if not has_reference_data():
        return
    data = tierra.read_spectrum(g395h())
    folder = reference_data() / "opacities/wide"
    for chemistry in ("either", "free"):
        seconds = best_time(
            lambda kind=chemistry: tierra.fit(tierra.Atmosphere(WASP_39, folder, kind), data), 2
        )
        row(f"`fit`, G395H, {chemistry} chemistry", seconds, "the yardstick", yardstick())
    words = ("fit", "--planet", PLANET, "--opacities", folder, "--spectrum", g395h(), "--output", fresh)
    row(
        "`tierra fit --planet`, G395H, with all its findings and figures",
        command(*words, repeats=2),
        "the yardstick",
        yardstick(),
    )
    words = ("grid", "--planet", PLANET, "--opacities", folder, "--range", "2.85:5.2", "--output", fresh)
    row("`tierra grid`, 720 models", command(*words, repeats=2))

    edges = np.geomspace(0.6, 12, 3001)
    truth = tierra.Atmosphere(WASP_39, folder, "equilibrium")(log_metallicity=1, temperature=950)
    depth = kernels.bin_shifted(*truth, edges[:-1], edges[1:], 0)[0] + 3e-4 * kernels.standard_normal(
        3000, seed=0
    )
    rows = np.column_stack([edges[:-1], edges[1:], depth, np.full(3000, 3e-4)])
    np.savetxt(path := fresh(), rows, header="wave_low wave_high depth error", comments="")
    words = ("fit", "--planet", PLANET, "--opacities", folder, "--spectrum", path, "--no-figures")
    for label, more in (
        ("`tierra fit --fit-only`, 0.6-12 micron, 11 gases, 3,000 bins", ["--fit-only"]),
        ("The same with its findings", []),
    ):
        seconds, gigabytes = measured_command(*words, *more, "--output", fresh())
        row(label, seconds, "the yardstick", yardstick(), f"peak memory {gigabytes:.2f} GB")


def findings():
    """A sub-Neptune that nothing was tuned on, in few bins and in ten times as many."""
    if not has_reference_data():
        return
    planet = planet_of("mass=8.6earth,radius=2.6earth,star_radius=0.44,temperature=450")
    air = tierra.Atmosphere(planet, reference_data() / "opacities/wide")
    star = tierra.read_star(reference_data() / "published/bt_settl_r200.csv", photosphere=3450)
    truth = air(log_metallicity=1.8, temperature=400, quench_temperature=1200, log_cloud_top=-2)
    inputs = {
        "WASP-39 b's G395H data": (tierra.Atmosphere(WASP_39, air.folder.path), tierra.read_spectrum(g395h()))
    }
    for count in (200, 2000):
        edges = np.geomspace(0.9, 5.15, count + 1)
        error = 3e-6 * np.sqrt(count)
        depth = kernels.bin_shifted(*truth, edges[:-1], edges[1:], 0)[0]
        depth += error * kernels.standard_normal(count, seed=0)
        inputs[f"{count:,} bins from 0.9 micron"] = (
            air,
            tierra.Spectrum(edges[:-1], edges[1:], depth, error),
        )
    for label, given in inputs.items():
        of_fit = best_time(partial(tierra.fit, *given), 1)
        for function in (tierra.detect, tierra.exclude):
            row(f"`{function.__name__}`, {label}", best_time(partial(function, *given), 1), "`fit`", of_fit)
        if given[0] is air:
            row(
                f"`weigh_star`, {label}",
                best_time(partial(tierra.weigh_star, *given, star=star), 1),
                "`fit`",
                of_fit,
            )


def beside_nautilus():
    """Its time is estimated: its calls, times the cost of one through petitRADTRANS on each core."""
    if not has_reference_data() or not find_spec("petitRADTRANS"):
        return
    air = tierra.Atmosphere(WASP_39, reference_data() / "opacities/wide")
    start = time.perf_counter()
    result = tierra.fit(air, tierra.read_spectrum(g395h()), model_error=0)
    seconds = time.perf_counter() - start
    calls, log_evidence, ends = nested(result)
    remark = (
        f"ln Z {result.log_evidence:.2f} and {log_evidence:.2f}; metallicity "
        f"{np.round([result.lower, result.estimate, result.upper], 2)} and {ends.round(2)}"
    )
    theirs = calls * petitradtrans_call() / kernels.threads()
    row("The default `fit`, G395H", seconds, f"nautilus on petitRADTRANS, {calls:,} calls", theirs, remark)


def finer_models(folder):
    """A planet with all of its lines, on bins like G395H's."""
    options = {"chemistry": "equilibrium", "gases": example.GASES}
    truth = tierra.Atmosphere(WASP_39, folder, **options, wavelengths=RANGE, resolving_power=1000)
    edges = np.geomspace(2.87, 5.15, 345)
    depth = kernels.bin_shifted(*truth(log_metallicity=1, temperature=950), edges[:-1], edges[1:], 0)[0]
    data = tierra.Spectrum(edges[:-1], edges[1:], depth + 2e-4 * kernels.standard_normal(344, seed=0), 2e-4)
    for power in (None, 100, 400, 1000):
        start = time.perf_counter()
        found = tierra.fit(
            tierra.Atmosphere(WASP_39, folder, **options, resolving_power=power), data, model_error=0
        )
        used = f"{found.posterior.problem.source.cells.resolving_power:.0f}{'' if power else ', as chosen'}"
        row(f"`fit` with those tables at R = {used}", time.perf_counter() - start, remark=repr(found))


def first_use():
    folder = fresh()
    gases = ",".join(write_full_size(folder))
    cache_folder = str(fresh())
    for label in ("First use of ten full-size tables, 0.6-12 micron", "The same from the cache"):
        printed = python("-W", "ignore", "-c", _FIRST_USE, PLANET, folder, gases, TIERRA_CACHE=cache_folder)
        seconds, kilobytes = map(float, printed.stdout.split())
        row(label, seconds, remark=f"peak memory {kilobytes / 1e6:.2f} GB")
    finer_models(folder)
    shutil.rmtree(folder)
