"""How closely the main job looks."""

from dataclasses import dataclass, field

from maskwright.tracking.parameters import OutlineParameters, TrackParameters

DOUBTFUL = 0.7  # a result with less confidence is worth a look


@dataclass(frozen=True)
class Quality:
    """One setting of `--quality`.

    Attributes:
        patches: Patches in the view of a whole photo.
    """

    patches: int = 600
    outline: OutlineParameters = field(default_factory=OutlineParameters)
    track: TrackParameters = field(default_factory=TrackParameters)


QUALITIES = {
    "fast": Quality(
        patches=500,
        outline=OutlineParameters(cells=640, detail=1.2, scene_cells=400),
        track=TrackParameters(cells=500, detail=1.2),
    ),
    "balanced": Quality(),
    "best": Quality(
        patches=900,
        outline=OutlineParameters(cells=1900, detail=1.8, marks=2),
        track=TrackParameters(cells=1764),
    ),
}
