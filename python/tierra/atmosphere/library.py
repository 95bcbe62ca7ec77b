"""petitRADTRANS's library of opacity tables: what `fetch` gets, and what a folder's tables default to."""

from typing import NamedTuple

URL = "https://keeper.mpdl.mpg.de/d/ccf25082fda448c8a0d0/files/"
LINES = "opacities/lines/correlated_k"
COLLISIONS = "opacities/continuum/collision_induced_absorptions"
LINE_SUFFIX = ".ktable.petitRADTRANS.h5"
COLLISION_SUFFIX = ".ciatable.petitRADTRANS.h5"
_EXOMOL_BYTES = 389_000_000


class Entry(NamedTuple):
    folder: str
    name: str
    size: int
    """In bytes: roughly, for the sum that is announced."""

    @property
    def path(self) -> str:
        if "--" in self.folder:
            return f"{COLLISIONS}/{self.folder}/{self.name}{COLLISION_SUFFIX}"
        return f"{LINES}/{self.folder}/{self.name}{LINE_SUFFIX}"


ENTRIES = {
    entry.folder.partition("/")[0]: entry
    for entry in (
        Entry("H2O/1H2-16O", "1H2-16O__POKAZATEL.R1000_0.3-50mu", _EXOMOL_BYTES),
        Entry("CO2/12C-16O2", "12C-16O2__UCL-4000.R1000_0.3-50mu", _EXOMOL_BYTES),
        Entry("CO/12C-16O", "12C-16O__HITEMP.R1000_0.1-250mu", 129_000_000),
        Entry("CH4/12C-1H4", "12C-1H4__HITEMP.R1000_0.1-250mu", 158_000_000),
        Entry("NH3/14N-1H3", "14N-1H3__CoYuTe.R1000_0.3-50mu", _EXOMOL_BYTES),
        Entry("H2S/1H2-32S", "1H2-32S__AYT2.R1000_0.3-50mu", _EXOMOL_BYTES),
        Entry("SO2/32S-16O2", "32S-16O2__ExoAmes.R1000_0.3-50mu", _EXOMOL_BYTES),
        Entry("HCN/1H-12C-14N", "1H-12C-14N__Harris.R1000_0.3-50mu", _EXOMOL_BYTES),
        Entry("C2H2/12C2-1H2", "12C2-1H2__aCeTY.R1000_0.3-50mu", _EXOMOL_BYTES),
        Entry("Na/23Na", "23Na__Allard.R1000_0.1-250mu", 140_000_000),
        Entry("K/39K", "39K__Allard.R1000_0.1-250mu", 140_000_000),
        Entry("SiO/28Si-16O", "28Si-16O__SiOUVenIR.R1000_0.1-50mu", _EXOMOL_BYTES),
        Entry("TiO/48Ti-16O", "48Ti-16O__McKemmish.R1000_0.1-250mu", 140_000_000),
        Entry("VO/51V-16O", "51V-16O__Plez.R1000_0.1-250mu", 140_000_000),
        Entry("H2--H2/H2--H2-NatAbund", "H2--H2-NatAbund__BoRi.R831_0.6-250mu", 1_000_000),
        Entry("H2--He/H2--He-NatAbund", "H2--He-NatAbund__BoRi.DeltaWavenumber2_0.5-500mu", 1_000_000),
        Entry("CO2--CO2/C-O2--C-O2-NatAbund", "C-O2--C-O2-NatAbund.DeltaWavelength1e-6_3-100mu", 1_000_000),
        Entry("N2--N2/N2--N2-NatAbund", "N2--N2-NatAbund.DeltaWavelength1e-6_2-100mu", 1_000_000),
    )
}
