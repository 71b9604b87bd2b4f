"""The settings of outlining and of tracking. `benchmarks/segment.py` and `video.py` measure them."""

from dataclasses import dataclass


@dataclass(frozen=True)
class OutlineParameters:
    """How SAM 2.1 outlines what the matcher found.

    Attributes:
        cells: The size at which a crop is encoded, in cells of 16×16 pixels.
        marks: How many of the most similar marks the network remembers.
        faint: The matcher's cover that draws a patch into the crop.
        margin: Around those patches, as a share of their size.
        extensions: How often a crop is extended, while the object goes on beyond it.
        missed_share: A part that only the matcher found is outlined too, if it has this share of
            all that the matcher found, and is a patch wide.
        speck: A piece or hole stays only if its logits sum to this much per cell of the crop.
    """

    cells: int = 1176
    marks: int = 1
    faint: float = 0.35
    margin: float = 0.1
    extensions: int = 1
    missed_share: float = 0.02
    speck: float = 0.03
    bias: float = 0.0
