import json
import logging

import numpy as np
import pytest
from PIL import Image

import maskwright as mw

TINY = {
    "MODEL.WEIGHTS": "",
    "MODEL.RESNETS.NORM": "GN",  # random weights need a real normalisation
    "MODEL.ROI_HEADS.NUM_CLASSES": "2",
    "MODEL.ROI_HEADS.BATCH_SIZE_PER_IMAGE": "16",
    "MODEL.FPN.OUT_CHANNELS": "16",
    "MODEL.ROI_MASK_HEAD.CONV_DIM": "16",
    "MODEL.POINT_HEAD.FC_DIM": "16",
    "MODEL.POINT_HEAD.CLS_AGNOSTIC_MASK": "False",
    "INPUT.MIN_SIZE_TRAIN": "(64,)",
    "INPUT.MIN_SIZE_TEST": "64",
    "TEST.DETECTIONS_PER_IMAGE": "3",
}


@pytest.fixture(scope="session")
def config():
    pytest.importorskip("detectron2")
    return mw.config_path("b_pointrend/b_pointrend_r18_fpn_coco_cpu.yaml")


@pytest.fixture(scope="session")
def tiny():
    """`KEY VALUE` pairs for a model that needs no download and takes milliseconds."""
    return [word for pair in TINY.items() for word in pair]


@pytest.fixture(scope="session")
def shapes(tmp_path_factory):
    """`KEY VALUE` pairs for a COCO-format set of triangles. Its first photo has no object."""
    folder = tmp_path_factory.mktemp("shapes")
    images, annotations = [], []
    for number in range(4):
        photo = np.full((64, 96, 3), 40, np.uint8)
        if number:
            x = 12 * number
            photo[10:50, x : x + 40][np.tri(40, dtype=bool)] = (220, 60 * number, 0)
            annotations.append(
                {
                    "id": number,
                    "image_id": number,
                    "category_id": 3 + 4 * (number % 2),
                    "bbox": [x, 10, 40, 40],
                    "area": 800,
                    "iscrowd": 0,
                    "segmentation": [[x, 10, x + 40, 50, x, 50]],
                }
            )
        Image.fromarray(photo).save(folder / f"{number}.png")
        images.append({"id": number, "file_name": f"{number}.png", "height": 64, "width": 96})
    categories = [{"id": 3, "name": "even"}, {"id": 7, "name": "odd"}]
    file = folder / "shapes.json"
    file.write_text(
        json.dumps({"images": images, "annotations": annotations, "categories": categories})
    )
    return [
        *("DATASETS.COCO_FILES", repr([["shapes", str(file), str(folder)]])),
        *("DATASETS.TRAIN", "('shapes',)", "DATASETS.TEST", "('shapes',)"),
    ]


@pytest.fixture(autouse=True)
def fresh_logs():
    """Drop the handlers that earlier runs tied to streams which pytest has since closed."""
    for name in ("detectron2", "fvcore"):
        logging.getLogger(name).handlers.clear()
