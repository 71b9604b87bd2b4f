"""Random objects, saved in random ways, come back as they were or are refused."""

import cv2
import numpy as np
from PIL import Image

from maskwright import InputError
from maskwright.files.reader import MarkReader

PAINTS = [
    *((255, 0, 0), (0, 200, 0), (30, 144, 255), (255, 200, 0), (200, 0, 200), (0, 220, 220)),
    *((128, 0, 0), (250, 128, 114), (128, 128, 128)),
]
VOC = [0, 0, 0, 128, 0, 0, 0, 128, 0, 128, 128, 0, 0, 0, 128]
HARD = [  # seeds whose picture can easily lose or gain an object, or much of one
    *(208, 304, 511, 567, 584, 653, 780, 5065, 5170, 10313, 10693, 10722, 20026, 20236),
    *(20310, 20982, 21181, 21205, 21718, 22082, 22639, 22669, 27782, 29702, 30345, 31911),
    *(37467, 37690, 22174, 33628, 42086, 42525, 42832, 42996),
]


def draw_objects(random):
    """Return a label map with up to four ellipses, rings, boxes and bars."""
    shape = random.integers(150, 260), random.integers(270, 400)
    labels = np.zeros(shape, np.uint8)
    count = random.choice([1, 1, 2, 3, 4])
    for label in range(1, count + 1):
        x, y = (int(side * random.uniform(0.1, 0.9)) for side in shape[::-1])
        a, b = (int(v) for v in random.integers(18, 100 - 12 * count, 2))
        match random.integers(4):
            case 0:
                cv2.ellipse(labels, (x, y), (a, b), random.uniform(0, 180), 0, 360, label, -1)
            case 1:
                cv2.circle(labels, (x, y), a + 12, label, 16)
            case 2:
                cv2.rectangle(labels, (x - a, y - b), (x + a, y + b), label, -1)
            case 3:
                cv2.line(labels, (x - a, y - b), (x + a, y + b), label, 14)
    is_whole = np.bincount(labels.ravel(), minlength=count + 1).min() > 500
    return labels if is_whole else draw_objects(random)


def choose_colours(random, count):
    """Return the name of a scheme, and its colours with the background first."""
    paints = [PAINTS[i] for i in random.permutation(len(PAINTS))[: count + 1]]
    schemes = {
        "black": [(0, 0, 0), *paints[1:]],
        "white": [(255, 255, 255), *paints[1:]],
        "painted": paints,
        "clear": [(0, 0, 0), *paints[1:]],
        "greys": [(255 * k // count,) * 3 for k in range(count + 1)],
    }
    if count == 1:
        schemes["levels"] = [(random.integers(1, 60),) * 3, (random.integers(150, 256),) * 3]
        schemes["viridis"] = [(68, 1, 84), (253, 231, 36)]
    name = random.choice(list(schemes))
    return str(name), schemes[name]


def save_somehow(labels, random, folder):
    """Save a label map as a user might. Return the path, and a description of the way."""
    scale, blur = random.choice([1, 1, 0.5, 2]), random.choice([0, 0, 0.6, 1, 2])
    if random.random() < 0.12:
        image = Image.fromarray(
            cv2.resize(labels, None, None, scale, scale, cv2.INTER_NEAREST_EXACT)
        )
        form = random.choice(["numbers", "palette"])
        if form == "palette":
            image.putpalette(VOC)
        image.save(folder / "m.png")
        return folder / "m.png", f"{form} ×{scale}"
    scheme, colours = choose_colours(random, int(labels.max()))
    picture = np.uint8([(*colour, 255 * (k > 0)) for k, colour in enumerate(colours)])[labels]
    picture = cv2.GaussianBlur(picture, (0, 0), blur) if blur else picture
    method = random.choice([cv2.INTER_NEAREST_EXACT, cv2.INTER_LINEAR, cv2.INTER_CUBIC])
    picture = cv2.resize(picture, None, None, scale, scale, int(method))
    if scheme == "clear":
        image = Image.frombytes("RGBa", picture.shape[1::-1], picture.tobytes()).convert("RGBA")
        form = random.choice(["png", "webp", "adaptive"])
    else:
        image = Image.fromarray(picture).convert("L" if scheme in ("greys", "levels") else "RGB")
        form = random.choice(["png", "jpg", "jpg", "webp", "dither", "adaptive", "gif"])
    if form == "dither":
        image = image.convert("RGB").convert("P")
    if form == "adaptive":
        image = image.quantize(random.choice([16, 64, 256]))
    path = folder / f"m.{form if form in ('jpg', 'webp', 'gif') else 'png'}"
    image.save(path, quality=int(quality := random.integers(60, 96)))
    return path, f"{scheme} {colours} blur {blur} ×{scale} method {method} {form} {quality}"


def outcome(path, labels):
    """Return "right", "refused", or what went wrong."""
    try:
        objects = MarkReader().read(path, labels.shape).objects
    except InputError:
        return "refused"
    if len(objects) != labels.max():
        return f"{len(objects)} objects for {labels.max()}"
    for label in range(1, labels.max() + 1):
        true = labels == label
        best = max((mask & true).sum() / (mask | true).sum() for mask in objects.masks)
        if best < 0.8:
            return f"IoU {best:.2f}"
    return "right"


def test_objects_come_back_or_are_refused(tmp_path):
    outcomes = {}
    for seed in [*range(200), *HARD]:
        random = np.random.default_rng(seed)
        labels = draw_objects(random)
        path, way = save_somehow(labels, random, tmp_path)
        outcomes[seed, way] = outcome(path, labels)
    assert {key: what for key, what in outcomes.items() if what not in ("right", "refused")} == {}
    assert list(outcomes.values())[:200].count("right") >= 0.95 * 200
