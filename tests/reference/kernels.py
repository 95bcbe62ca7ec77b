import numpy as np


def bin_shifted(wavelength, depth, lower, upper, shifts):
    order = np.argsort(wavelength)
    x = np.asarray(wavelength, float)[order]
    y = np.asarray(depth, float)[order]
    out = np.empty((len(shifts), len(lower)))
    for i, shift in enumerate(shifts):
        for j, (a, b) in enumerate(zip(np.add(lower, shift), np.add(upper, shift), strict=True)):
            knots = np.concatenate([[a], x[(x > a) & (x < b)], [b]])
            out[i, j] = np.trapezoid(np.interp(knots, x, y), knots) / (b - a)
    return out


def project(values, sigma):
    direction = 1 / sigma / np.linalg.norm(1 / sigma)
    scaled = values / sigma
    return scaled - (scaled @ direction)[..., None] * direction


def central_interval(weights, labels, level):
    distinct = np.unique(labels)
    cumulative = np.cumsum([weights[labels == label].sum() for label in distinct]) / weights.sum()
    return [distinct[np.argmax(cumulative >= q)] for q in ((1 - level) / 2, (1 + level) / 2)]


def enumerate_posterior(observations, spectra, labels, sigma, level=0.9):
    rows = []
    for observation in observations:
        chi2 = np.sum(project(observation - spectra, sigma) ** 2, axis=-1).reshape(len(labels), -1)
        weights = np.exp(-0.5 * (chi2 - chi2.min())).sum(axis=1)
        conditional = np.array(
            [central_interval(np.exp(-0.5 * (c - c.min())), labels, level) for c in chi2.T]
        )
        evidence = np.log(weights.sum() / chi2.size) - chi2.min() / 2
        mean = weights @ labels / weights.sum()
        interval = central_interval(weights, labels, level)
        rows.append([mean, *interval, conditional[:, 0].min(), conditional[:, 1].max(), chi2.min(), evidence])
    return np.array(rows).T


def philox_normals(count, seed, stream):
    values = []
    word = 0xFFFFFFFF
    for index in range((count + 1) // 2):
        c = [index & word, index >> 32, stream & word, stream >> 32]
        key = [seed & word, seed >> 32]
        for _ in range(10):
            a = c[0] * 0xD2511F53
            b = c[2] * 0xCD9E8D57
            c = [(b >> 32) ^ c[1] ^ key[0], b & word, (a >> 32) ^ c[3] ^ key[1], a & word]
            key = [(key[0] + 0x9E3779B9) & word, (key[1] + 0xBB67AE85) & word]
        u, v = ((((low | high << 32) >> 12) + 0.5) / 2**52 for low, high in (c[:2], c[2:]))
        radius = np.sqrt(-2 * np.log(u))
        angle = 2 * np.pi * (v - 0.5)
        values += [radius * np.cos(angle), radius * np.sin(angle)]
    return np.array(values[:count])
