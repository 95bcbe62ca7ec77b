"""The frozen gates, with every component kept."""

from tierra.arrays import Json
from tierra.protocol.draws import PRIMARY
from tierra.protocol.estimators import METHODS

NEURAL = "augmented_network"
GATED = (NEURAL, *(method for method in METHODS if "network" not in method))


def _reliability(rows: Json, floors: Json) -> Json:
    checks = {
        condition: {
            key: rows[condition][key] is not None and rows[condition][key] >= floors[key]
            for key in ("coverage", "acceptance", "accepted_coverage")
        }
        for condition in PRIMARY
    }
    return {"conditions": checks, "passed": all(all(check.values()) for check in checks.values())}


def _neural_components(metrics: Json, gates: Json) -> Json:
    def mean(method: str, key: str, conditions: tuple[str, ...]) -> float:
        return float(sum(metrics[method][condition][key] for condition in conditions) / len(conditions))

    comparisons = {
        "rmse_against_ridge": ("rmse_dex", PRIMARY, "augmented_ridge", gates["ridge_rmse_ratio"], 0),
        "nuisance_response": ("paired_response_rms_dex", PRIMARY[1:], "network", gates["response_ratio"], 0),
        "clean_rmse": (
            "rmse_dex",
            PRIMARY[:1],
            "network",
            gates["clean_rmse_ratio"],
            gates["clean_rmse_slack_dex"],
        ),
    }
    components = {}
    for name, (key, conditions, rival, ratio, slack) in comparisons.items():
        value = mean(NEURAL, key, conditions)
        limit = ratio * mean(rival, key, conditions) + slack
        components[name] = {"value": value, "limit": limit, "passed": value <= limit}
    return components


def judge(config: Json, seeds: list[Json], *, smoke: bool) -> Json:
    """Return each gated method's components by seed, the number of seeds that pass, and the verdict."""
    verdicts = {}
    for method in GATED:
        results = []
        for seed in seeds:
            metrics = seed["metrics"]["test"]
            components = {"reliability": _reliability(metrics[method], config["gates"])}
            components |= _neural_components(metrics, config["gates"]) if method == NEURAL else {}
            passed = all(component["passed"] for component in components.values())
            results.append({"seed": seed["seed"], "passed": passed, "components": components})
        passes = sum(result["passed"] for result in results)
        passed = not smoke and passes >= config["gates"]["seed_passes"]
        verdicts[method] = {"seed_passes": passes, "passed": passed, "seeds": results}
    return verdicts
