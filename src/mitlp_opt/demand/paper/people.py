"""What a category makes of each customer, whatever the site."""

import hashlib

import numpy as np
from numpy.typing import NDArray

from mitlp_opt.city.city import DAY, City
from mitlp_opt.core.arrays import Counts, Floats, Texts, offsets
from mitlp_opt.core.jit import kernel
from mitlp_opt.instance.settings import Category, Settings, name_key

# These constants, those of FNV-1a and SplitMix64, fix every drawn stay. They must never change.
_FNV_PRIME = np.uint64(0x100000001B3)
_STREAMS = np.array([0x9E3779B97F4A7C15, 0x3C6EF372FE94F82A], np.uint64)
Hashes = NDArray[np.uint64]


@kernel
def _hash_texts(starts: Counts, text: NDArray[np.uint8], hashes: Hashes) -> None:
    """`hashes` comes in holding the salt."""
    for i in range(len(hashes)):
        state = hashes[i]
        for byte in text[starts[i] : starts[i + 1]]:
            state = (state ^ np.uint64(byte)) * _FNV_PRIME
        hashes[i] = state


def _mix(state: Hashes) -> Hashes:
    state = (state ^ state >> 30) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ state >> 27) * np.uint64(0x94D049BB133111EB)
    return (state ^ state >> 31).astype(np.uint64)


def draw_stays(ids: Texts, category: Category, seed: int) -> Floats:
    """Normal draws that depend on the seed, the category and each id alone."""
    salt = hashlib.blake2b(f"{seed} {name_key(category.name)}".encode(), digest_size=8).digest()
    names = ids.tolist()  # Arrow would lay them end to end, but first imports pandas
    joined = "".join(names)
    lengths = map(len, names if joined.isascii() else map(str.encode, names))
    starts, text = offsets(np.fromiter(lengths, np.int64, len(ids))), joined.encode()
    state = np.full(len(ids), int.from_bytes(salt, "little"), np.uint64)
    _hash_texts(starts, np.frombuffer(text, np.uint8), state)
    uniform = ((_mix(state[:, None] + _STREAMS) >> 12) + 0.5) / 2**52
    normal = np.sqrt(-2 * np.log(uniform[:, 0])) * np.cos(2 * np.pi * uniform[:, 1])
    mean, deviation = category.stays()
    stays: Floats = np.clip(mean + deviation * normal, 1.0, DAY)
    return stays


def stays_of(city: City, ids: Texts, category: Category, settings: Settings) -> Floats:
    """The array is shared, so callers must not write to it."""

    def draw() -> Floats:
        stays = city.stay.copy()
        if (missing := np.isnan(stays)).any():
            stays[missing] = draw_stays(ids[missing], category, settings.stay_seed)
        return stays

    draws = category.name, category.stay_mean, category.stay_sd, settings.stay_seed
    return city.memo.get("stays", (*draws, city.stay, ids), draw)


def category_index(city: City, category: Category) -> int:
    """The category's index in the city's tables, or -1 if they never name it."""
    key = name_key(category.name)
    return city.category_keys.index(key) if key in city.category_keys else -1


def taste_and_influence(
    city: City, category: Category, settings: Settings
) -> tuple[Floats, Floats]:
    """By customer, before any weight: the check-in term and the term for having many friends."""
    customers = len(city.stay)
    who, kind, total = city.checkins
    in_category = np.bincount(who, total * (kind == category_index(city, category)), customers)
    taste = in_category / (np.bincount(who, total, customers) + settings.smoothing[1])

    degree = np.diff(city.friends.start)
    a, b = settings.dpln
    influence = a * b / (a + b) * (degree - degree.min()) / max(1, np.ptp(degree))
    return taste, influence


def own_appeal(city: City, category: Category, settings: Settings) -> Floats:
    """The part of a customer's off-route utility that no site changes."""
    taste, influence = taste_and_influence(city, category, settings)
    _, taste_weight, influence_weight = settings.social_weights
    social: Floats = taste_weight * taste + influence_weight * influence
    return settings.utility_weights[1] * social
