"""The rules that hold between bundles."""

import itertools

from tierra.audit.bundle import Bundle
from tierra.errors import InputError


def check_identities(bundles: dict[str, Bundle], minimum_states: int) -> None:
    """Catch declared reuse and mismatched bins. Whether the declarations are true cannot be checked."""
    for (role, bundle), (other_role, other) in itertools.combinations(bundles.items(), 2):
        pair = f"the {role} and {other_role} bundles"
        for key in ("dataset_id", "source_fingerprint"):
            if bundle.manifest[key] == other.manifest[key]:
                raise InputError(
                    f"{pair} share the {key} {bundle.manifest[key]!r:.80}; each role needs a distinct one"
                )
        for key in ("state_ids", "state_fingerprints"):
            if shared := set(bundle.manifest[key]).intersection(other.manifest[key]):
                raise InputError(
                    f"{pair} overlap in {len(shared)} {key}, such as {min(shared)!r:.80}; "
                    "each role needs distinct physical states"
                )
        remedies = {
            "wavelength_microns": "bin every role alike",
            "sigma": "calibrate and validate with the observation's errors",
        }
        for name, remedy in remedies.items():
            if (
                name in bundle.arrays
                and name in other.arrays
                and bundle.arrays[name].tobytes() != other.arrays[name].tobytes()
            ):
                raise InputError(f"{pair} differ in {name}, which must be identical byte for byte; {remedy}")
    for role in ("calibration", "validation"):
        if (count := len(bundles[role].manifest["state_ids"])) < minimum_states:
            raise InputError(
                f"the {role} bundle has {count} states, but needs at least "
                f"{minimum_states} (`minimum_states=`)"
            )
