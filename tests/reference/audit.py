import numpy as np

from reference.kernels import enumerate_posterior


def audit(support, calibration, validation, observation):
    """Return the threshold, the accepted and the covered validation states, and the decision."""
    labels = support["labels"]

    def infer(observations):
        return enumerate_posterior(
            observations,
            support["spectra"].reshape(len(labels), -1, observations.shape[1]),
            labels,
            observation["sigma"],
        )

    threshold = np.quantile(infer(calibration["observations"])[5], 0.9, method="higher")

    def rule(found):
        return (
            (found[5] <= threshold)
            & (found[2] - found[1] <= 0.6)
            & (found[1] > labels.min())
            & (found[2] < labels.max())
        )

    found = infer(validation["observations"])
    accepted = rule(found)
    covered = accepted & (found[1] <= validation["labels"]) & (validation["labels"] <= found[2])
    qualified = accepted.mean() >= 0.7 and covered.sum() >= 0.85 * accepted.sum()
    passes = qualified and rule(infer(observation["observation"][None]))[0]
    return threshold, accepted.sum(), covered.sum(), "conditional_accept" if passes else "abstain"
