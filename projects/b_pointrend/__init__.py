"""B-PointRend for Detectron2. Importing this package registers the model and the VOC instances."""

import logging

from .config import add_b_pointrend_config, load_config
from .datasets import register_voc
from .mask_head import BPointRendMaskHead
from .meta_arch import BPointRendRCNN

__all__ = ["BPointRendMaskHead", "BPointRendRCNN", "add_b_pointrend_config", "load_config"]

register_voc()
# iopath's telemetry has nowhere to go, and says so with a traceback at the first file it opens.
logging.getLogger("iopath.common.file_io").addFilter(
    lambda log: "telemetry" not in log.getMessage()
)
