"""Carry the photo to the mask head, which Detectron2 gives only the backbone's features."""

from detectron2.config import CfgNode
from detectron2.modeling import META_ARCH_REGISTRY, GeneralizedRCNN
from torch import Tensor, nn

from .mask_head import PHOTO, BPointRendMaskHead, Features


@META_ARCH_REGISTRY.register()
class BPointRendRCNN(GeneralizedRCNN):
    """An R-CNN whose features include the photo, on every path: given boxes and cascades too."""

    def __init__(self, cfg: CfgNode) -> None:
        super().__init__(cfg)
        if isinstance(getattr(self.roi_heads, "mask_head", None), BPointRendMaskHead):
            self.roi_heads.mask_in_features = [*self.roi_heads.mask_in_features, PHOTO]
            self.backbone.register_forward_hook(self._add_photo)

    def _add_photo(self, _: nn.Module, inputs: tuple[Tensor], features: Features) -> Features:
        return {**features, PHOTO: inputs[0] * self.pixel_std + self.pixel_mean}
