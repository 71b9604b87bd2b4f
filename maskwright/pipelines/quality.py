"""How closely the main job looks."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Quality:
    """One setting of `--quality`.

    Attributes:
        patches: Patches in the view of a whole photo.
        zoom_patches: Patches in the view of its objects. With 0, the matcher does not zoom.
        second_pass: Mask the key photos again, once all of them are learnt.
    """

    patches: int = 600
    zoom_patches: int = 1000
    second_pass: bool = False


QUALITIES = {
    "fast": Quality(patches=300, zoom_patches=500),
    "balanced": Quality(),
    "best": Quality(patches=1000, zoom_patches=1800, second_pass=True),
}
