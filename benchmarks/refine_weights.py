"""Fit the tables of `maskwright/pipelines/refine_weights.py`, and print them.

    python benchmarks/refine_weights.py DATA

It reads training photos of VOC and ADE20K, and the tuning halves of `davis`, `icoseg` and
`maskrcnn`. True masks are spoilt in several ways. They also go in as they are, so that good masks
stay good.
"""

import argparse
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import torch
from refine_cases import Case, ade_regions, half, maskrcnn, on_grid, true_masks, voc_objects

from maskwright.files.images import read_photo
from maskwright.metrics import inner_band, iou
from maskwright.models.sam import load_sam
from maskwright.objects import Box
from maskwright.pipelines.refine import crops_of
from maskwright.pipelines.refine_crop import WORKING_PIXELS
from maskwright.pipelines.refine_cues import Evidence, encode, gather
from maskwright.regions import signed_distance

KINDS = ("exact", "coarse", "short", "rough")
SHARES = {"voc": 0.7, "ade": 0.7, "davis": 4.0, "icoseg": 2.0, "maskrcnn": 5.0}
KIND_SHARES = {"exact": 1.2, "coarse": 1.0, "short": 0.3, "rough": 0.5}
POINTS = 1000  # per mask
STEPS, BATCH = 3000, 1024
NOISE = 0.25  # on the traits, in their deviations, as there are few masks to learn them from

Random = np.random.Generator


class Example(NamedTuple):
    """Some pixels around one mask."""

    source: str
    kind: str
    traits: dict[str, float]
    cues: dict[str, np.ndarray]
    truth: np.ndarray
    weights: np.ndarray  # what each pixel counts for in the boundary IoU


def wobbled(truth: np.ndarray, random: Random, sway: float, growth: float) -> np.ndarray:
    """Smooth an outline and move it at random. Lengths are shares of the object's size."""
    size, cells = truth.sum() ** 0.5, random.integers(4, 12)
    noise = random.normal(growth, sway, (cells, cells))
    inward = (signed_distance(truth) / size).clip(-0.25, 0.25).astype(np.float32)
    inward = cv2.GaussianBlur(inward, (0, 0), random.uniform(0.01, 0.04) * size)
    return inward + cv2.resize(noise, truth.shape[::-1], interpolation=cv2.INTER_CUBIC) > 0


def short(truth: np.ndarray, random: Random) -> np.ndarray:
    """Imitate a weak detector, whose mask runs small and is cut off by its box."""
    mask = wobbled(truth, random, random.uniform(0.01, 0.04), random.uniform(-0.05, 0))
    box = Box.around(truth)
    cuts = random.exponential(0.05, 4).clip(0, 0.3) * np.tile(box.shape[::-1], 2)
    inner = Box(*(box + cuts * (1, 1, -1, -1)).round().astype(int))
    kept = np.zeros_like(mask)
    inner.of(kept)[:] = inner.of(mask)
    return kept


def rough(truth: np.ndarray, random: Random) -> np.ndarray:
    """Return a polygon, a grid of any size and threshold, or a swollen outline."""
    choice = random.integers(4)
    if choice == 0:
        slack = random.uniform(0.01, 0.04) * truth.sum() ** 0.5
        contours, _ = cv2.findContours(truth.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
        polygons = [cv2.approxPolyDP(contour, slack, closed=True) for contour in contours]
        return cv2.fillPoly(np.zeros(truth.shape, np.uint8), polygons, 1) > 0
    if choice == 1:
        return on_grid(truth, int(random.integers(7, 29)), random.uniform(0.3, 0.7))
    return wobbled(truth, random, random.uniform(0.005, 0.035), random.uniform(-0.01, 0.04))


SPOILERS: dict[str, Callable[[np.ndarray, Random], np.ndarray]] = {
    "exact": lambda truth, _: truth,
    "coarse": lambda truth, random: on_grid(truth, int(random.integers(10, 21))),
    "short": short,
    "rough": rough,
}


def views(source: str, case: Case, random: Random) -> Iterator[tuple]:
    """Yield the kind, the crop's box, the mask and the evidence for spoilt masks of one object."""
    _, file, given, truth = case
    if source == "maskrcnn":
        masks = {"short": given}
    else:
        kinds = ["coarse", *random.permutation(["exact", "short", "rough"])[:2]]
        masks = {str(kind): SPOILERS[kind](truth, random) for kind in kinds}
    masks = {kind: mask for kind, mask in masks.items() if iou(mask, truth) > 0.4}
    if not masks:
        return
    box = next(crops_of(next(iter(masks.values()))))[0]  # they share one crop and its encoding
    crop = np.ascontiguousarray(read_photo(file)[box])
    if crop[..., 0].size <= 1.5 * WORKING_PIXELS:
        embedding = encode(crop, load_sam())
        for kind, mask in masks.items():
            if 0 < mask[box].mean() < 1:
                yield kind, box, mask, gather(crop, mask[box].copy(), embedding, load_sam())


def sampled(
    truth: np.ndarray, box: tuple, mask: np.ndarray, evidence: Evidence, random: Random
) -> tuple[dict[str, np.ndarray], np.ndarray, np.ndarray]:
    """Return the cues, truth and weight of some pixels, mostly near the outline or wrong."""
    true, distance = truth[box].ravel(), np.abs(signed_distance(truth)[box]).ravel()
    chance = np.exp(-distance / (0.015 * true.size**0.5), dtype=float)
    chance += 0.05 + 0.5 * (true != mask[box].ravel())
    chance /= chance.sum()
    points = random.choice(true.size, POINTS, p=chance)
    width = round(0.02 * np.hypot(*truth.shape))
    weights = np.where(distance[points] < width, 1, 0.6) / chance[points]
    size = truth[box].shape[::-1]
    cues = {name: cv2.resize(cue, size).ravel()[points] for name, cue in evidence.cues.items()}
    return cues, true[points], weights / inner_band(truth, width).sum()


def sources(data: Path) -> Iterator[tuple[str, Case]]:
    for source, cases in {
        "maskrcnn": half(maskrcnn(data), 0),
        "davis": half(true_masks(data / "davis"), 0),
        "icoseg": half(true_masks(data / "icoseg"), 0),
        "ade": ade_regions(data, "training"),
        "voc": voc_objects(data, "train", 3),
    }.items():
        yield from ((source, case) for case in cases)


def examples(data: Path) -> Iterator[Example]:
    random = np.random.default_rng(0)
    for source, case in sources(data):
        for kind, box, mask, evidence in views(source, case, random):
            pixels = sampled(case[3], box, mask, evidence, random)
            yield Example(source, kind, evidence.traits, *pixels)


def fit(rows: list[Example]) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
    """Return the tables of traits and of cues: a mixture of logistic regressions.

    At first the traits also learn to tell how each mask was spoilt, which gives the columns
    their meaning.
    """
    torch.manual_seed(0)
    traits = torch.tensor([list(row.traits.values()) for row in rows], dtype=torch.float32)
    mean, deviation = traits.mean(0), traits.std(0)
    mean[0], deviation[0] = 0, 1  # the first trait is the constant
    traits = (traits - mean) / deviation
    cues = torch.tensor(np.concatenate([np.stack([*row.cues.values()], 1) for row in rows]))
    truth = torch.tensor(np.concatenate([row.truth for row in rows])).float()
    kinds = torch.tensor([KINDS.index(row.kind) for row in rows])
    weights = np.concatenate([SHARES[r.source] * KIND_SHARES[r.kind] * r.weights for r in rows])
    gates, experts = (torch.zeros(x.shape[1], 4, requires_grad=True) for x in (traits, cues))
    optimiser = torch.optim.Adam([gates, experts], weight_decay=1e-4)
    batches = torch.multinomial(torch.tensor(weights), STEPS * BATCH, True).view(STEPS, BATCH)
    for step, pixels in enumerate(batches):
        optimiser.param_groups[0]["lr"] = 0.03 * (1 - step / STEPS)
        masks = pixels // POINTS
        odds = (traits + NOISE * torch.randn_like(traits))[masks] @ gates
        logits = 3 * (odds.softmax(1) * (cues[pixels] @ experts)).sum(1)
        loss = torch.nn.functional.binary_cross_entropy_with_logits(logits, truth[pixels])
        if step < STEPS // 5:
            loss = loss + 0.1 * torch.nn.functional.cross_entropy(odds, kinds[masks])
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    plain = gates.detach() / deviation[:, None]
    plain[0] -= mean @ plain
    return (
        dict(zip(rows[0].traits, plain.numpy(), strict=True)),
        dict(zip(rows[0].cues, 3 * experts.detach().numpy(), strict=True)),
    )


def source_of(name: str, table: dict[str, np.ndarray]) -> str:
    lines = (f'    "{key}": ({", ".join(f"{w:.2f}" for w in row)}),' for key, row in table.items())
    return "\n".join([f"{name} = {{", *lines, "}"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    traits, cues = fit(list(examples(parser.parse_args().data)))
    print(source_of("TRAITS", traits), source_of("CUES", cues), sep="\n")


if __name__ == "__main__":
    main()
