"""The settings of outlining and of tracking."""

from dataclasses import dataclass


@dataclass(frozen=True)
class CarryParameters:
    """When a mark's fine detail is carried over to a near view.

    Attributes:
        intricate: The least length of the mark's outline, over the root of its area.
        colour_change: A pixel is unchanged if its colour differs by no more grey levels than this.
        unchanged: The least share of the object's pixels that is unchanged in a near view.
        agreement: The least IoU of the carried mask with the network's outline.
        thin: The radius under which a part or gap is thin, as a share of the crop's longer side.
    """

    intricate: float = 11.0
    colour_change: int = 25
    unchanged: float = 0.85
    agreement: float = 0.8
    thin: float = 0.016


@dataclass(frozen=True)
class OutlineParameters:
    """How SAM 2.1 outlines what the matcher found.

    Attributes:
        cells: The size at which a crop is encoded, in cells of 16×16 pixels.
        intricate, detail: A class gets `detail` times as many cells if a marked outline is longer
            than `intricate` times the root of its area. A person has about 8.
        marks: How many of the most similar marks the network remembers.
        faint: The matcher's cover that draws a patch into the crop.
        margin: Around those patches, as a share of their size.
        wide_margins: The matcher misses thin parts. If those of a mark reach further beyond its
            patches than one of these margins, the widest such margin is used instead.
        scene_margin, scene_cells: A second, wider crop of a mark shows the network what else is in
            the scene, such as a pole that the object will pass.
        extensions: How often a crop is extended, while the object goes on beyond it.
        cut_share: The share of a side that the object must cover for that, so that a string or a
            wire does not double the time.
        agreement_weight: How much a candidate's IoU with the cover adds to its predicted IoU.
        sure_presence, sure_iou, least_agreement: The logit of presence, the predicted IoU and the
            IoU with the cover that an outline needs to stand without the matcher's help.
        missed_share, missed_cover: A part that only the matcher found is added to such an outline
            if it is a patch wide, and has this share of all that was found and this mean cover.
        speck: A piece or hole stays only if its logits sum to this much.
        crumb: At full size, it also needs this share of the crop.
    """

    cells: int = 1100
    intricate: float = 11.0
    detail: float = 1.6
    marks: int = 1
    faint: float = 0.35
    margin: float = 0.04
    wide_margins: tuple[float, ...] = (0.16, 0.35)
    scene_margin: float = 0.2
    scene_cells: int = 600
    extensions: int = 1
    cut_share: float = 0.04
    agreement_weight: float = 0.5
    sure_presence: float = 4.5
    sure_iou: float = 0.85
    least_agreement: float = 0.45
    missed_share: float = 0.02
    missed_cover: float = 0.85
    speck: float = 10.0
    crumb: float = 1e-4
    carry: CarryParameters = CarryParameters()


@dataclass(frozen=True)
class TrackParameters:
    """How objects are followed from frame to frame.

    Attributes:
        cells: The size at which one object's crop is encoded, in cells of 16×16 pixels.
        intricate, detail: As for outlining.
        margin: Around the object's expected box, as a share of its size.
        search_margin: The same around a place at which a lost object is tried.
        shrinking: The expected size falls to no less than this share in one frame, so that the crop
            still holds an object that passes behind something.
        inertia: The share of an object's velocity that it keeps from frame to frame.
        crossing: Two objects cross if this share of each one's expected mask lies on the other's.
        look_ahead: Objects that touch already cross, if they will within this many frames.
        crossing_inertia: The inertia of the velocity that carries an object through a crossing.
        crossing_pull: During a crossing, how far an object moves towards its mask.
        memories: How many of the latest frames are remembered beside the mark, up to 6.
        trusted_iou: An outline with a lower predicted IoU is not remembered.
        motion_weight: How much a candidate's overlap with the expected mask adds to that IoU.
        steady: Motion is evidence about a lone object only if this share of it lay where it was
            expected, in each of the latest frames. Beating wings would otherwise be cut off.
        settling: How much of that share an object wins back in a frame.
        twin_ratio: An object with this many times the area of another cannot be its twin.
        same_outline, same_place: One object hides another, if their outlines and their expected
            masks have these IoUs.
        stray: An outline is questioned if this share of the expected area lies elsewhere.
        clear: An object is asked for again only if this share of it should be clear of others.
        patience: For this many frames, a hidden object is looked for where it is expected.
        extensions, cut_share: As for outlining.
        sure_presence: With this logit of presence, the network overrules the matcher's doubt.
    """

    cells: int = 840
    intricate: float = 15.0
    detail: float = 1.6
    margin: float = 0.05
    search_margin: float = 0.3
    shrinking: float = 0.95
    inertia: float = 0.5
    crossing: float = 0.1
    look_ahead: int = 6
    crossing_inertia: float = 0.85
    crossing_pull: float = 0.2
    memories: int = 6
    trusted_iou: float = 0.6
    motion_weight: float = 0.5
    steady: float = 0.65
    settling: float = 0.03
    twin_ratio: float = 4.0
    same_outline: float = 0.85
    same_place: float = 0.5
    stray: float = 0.4
    clear: float = 0.2
    patience: int = 6
    extensions: int = 2
    cut_share: float = 0.04
    sure_presence: float = 4.5
    carry: CarryParameters = CarryParameters()
