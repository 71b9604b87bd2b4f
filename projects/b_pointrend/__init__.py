"""B-PointRend for Detectron2. Importing this package registers the model and the VOC instances."""

from ..launch.detectron.config import load_config
from .config import add_b_pointrend_config
from .datasets import register_voc
from .mask_head import BPointRendMaskHead
from .meta_arch import BPointRendRCNN

__all__ = ["BPointRendMaskHead", "BPointRendRCNN", "add_b_pointrend_config", "load_config"]

add_config = add_b_pointrend_config  # the name under which the launcher calls it
register_voc()
