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
        full_strength: A score of the regression that is under this share of the set's typical one
            weakens the evidence of presence: in a set of one kind, and in a set of one object.
        likely_share: A surveyed photo is likely to show the class if its peak is over this share of
            the best photos' peaks.
        likely_peak: It is also likely to if its peak is over this.
        survey_weight: The weight of such a photo in the class's description. A mark's is 1.
        most_gain: The most that those photos may add to another's peak.
        single_mark: The weight of a patch's similarity to one mark, beside that to the whole class.
        threshold: The peak that a photo needs, as a constant and a share of the typical peak.
        highest_threshold: The most that is ever asked.
        common, leniency: The threshold falls by up to `leniency` as the share of the photos that
            may show the class goes from the first number to the second.
        small_box: An object whose box has less than this share of the photo is always zoomed in on.
        close_call: A photo whose peak falls short by less than this gets a second, closer look.
        closest_call: In a set of one object, the outliner decides if it falls short by less.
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
    full_strength: tuple[float, float] = (0.27, 0.4)
    likely_share: float = 0.55
    likely_peak: float = 0.45
    survey_weight: float = 1.0
    most_gain: float = 0.19
    single_mark: float = 0.8
    threshold: tuple[float, float] = (0.025, 0.69)
    highest_threshold: float = 0.62
    common: tuple[float, float] = (0.78, 0.9)
    leniency: float = 0.08
    small_box: float = 0.04
    close_call: float = 0.15
    closest_call: float = 0.07
    zoom_cover: float = 0.35
    zoom_margin: float = 0.15
