"""What a category makes of each customer, whatever the site."""

import hashlib

import numpy as np

from mitlp_opt.arrays import Floats, Texts
from mitlp_opt.city.city import DAY, City
from mitlp_opt.instance.settings import Category, Settings, name_key


def draw_stays(ids: Texts, category: Category, seed: int) -> Floats:
    """Normal draws that depend on the seed, the category and each id alone."""
    prefix = f"{seed}\0{name_key(category.name)}\0"
    digests = b"".join(
        hashlib.blake2b((prefix + name).encode(), digest_size=16).digest() for name in ids
    )
    uniform = ((np.frombuffer(digests, "<u8").reshape(-1, 2) >> 12) + 0.5) / 2**52
    normal = np.sqrt(-2 * np.log(uniform[:, 0])) * np.cos(2 * np.pi * uniform[:, 1])
    stays: Floats = np.clip(category.stay_mean + category.stay_sd * normal, 1.0, DAY)
    return stays


def stays_of(city: City, ids: Texts, category: Category, settings: Settings) -> Floats:
    stays = city.stay.copy()
    missing = np.isnan(stays)
    stays[missing] = draw_stays(ids[missing], category, settings.stay_seed)
    return stays


def category_index(city: City, category: Category) -> int:
    """The category's index in the city's tables, or -1 if they never name it."""
    key = name_key(category.name)
    return city.category_keys.index(key) if key in city.category_keys else -1


def own_appeal(city: City, category: Category, settings: Settings) -> Floats:
    """The part of off-route utility that comes from check-ins and from having many friends."""
    customers = len(city.stay)
    who, kind, total = city.checkins
    in_category = np.bincount(who, total * (kind == category_index(city, category)), customers)
    taste = in_category / (np.bincount(who, total, customers) + settings.smoothing[1])

    degree = np.diff(city.friends.start)
    a, b = settings.dpln
    influence = a * b / (a + b) * (degree - degree.min()) / max(1, np.ptp(degree))

    _, taste_weight, influence_weight = settings.social_weights
    social: Floats = taste_weight * taste + influence_weight * influence
    return settings.utility_weights[1] * social
