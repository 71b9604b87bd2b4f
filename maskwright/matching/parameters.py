"""The matcher's parameters. `benchmarks/matching.py` measures what each rule earns."""

from dataclasses import dataclass


@dataclass(frozen=True)
class MatchParameters:
    """Similarities are cosines. A cover is about 0 outside an object and 1 inside.

    Attributes:
        components: Principal components of the features that the regression sees.
        block_weights: The weight of each of DINOv2's blocks. Late ones count most, so that an
            unseen part follows its meaning rather than its colour.
        colour_weight: The weight of a patch's colour histogram in the regression.
        ridge: The regression's penalty.
        learnt_weight: The weight of a photo that we masked. That of a mark is 1.
        least_level: A lower score is taken as a partly covered patch, not as a faint object.
        colour_share: The share of a similarity that a wholly different colour takes away.
        same_object: A set shows things of one kind if its typical photo has less evidence than the
            first number, and one object if it has more than the second.
        patch_similarity: A patch loses score if its similarity to the exemplars is under this
            share of the best patch's.
        region_similarity: A region is dropped if its similarity to the prototype is under this
            share of the best region's: in a set of one kind, and in a set of one object.
        twin_similarity: A mark's background patch that is this similar to its object is a twin's.
        twin_share: A twin counts if it has this share of the object's patches.
        part_weight: The evidence that a few patches give, if they match marked ones exactly.
        full_strength: A lower score of the regression weakens the evidence of presence.
        threshold_gap: How much less evidence than the set's typical photo an object may have.
        threshold_range: The least and the most evidence that is ever asked of an object.
        learnt_evidence: A prediction with less evidence is not learnt from.
        small_box: An object whose box has less than this share of the photo is always zoomed in on.
        zoom_cover: The zoomed view holds the patches with more cover than this.
        zoom_margin: The margin of the zoomed view, as a share of the object's size.
    """

    components: int = 384
    block_weights: tuple[float, ...] = (0.5, 0.7, 1.0, 1.4)
    colour_weight: float = 0.2
    ridge: float = 0.2
    learnt_weight: float = 0.3
    least_level: float = 0.65
    colour_share: float = 0.7
    same_object: tuple[float, float] = (0.72, 0.86)
    patch_similarity: float = 0.7
    region_similarity: tuple[float, float] = (0.68, 0.83)
    twin_similarity: float = 0.7
    twin_share: float = 0.25
    part_weight: float = 0.58
    full_strength: float = 0.4
    threshold_gap: float = 0.33
    threshold_range: tuple[float, float] = (0.26, 0.6)
    learnt_evidence: float = 0.45
    small_box: float = 0.04
    zoom_cover: float = 0.35
    zoom_margin: float = 0.15
