import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from mmengine.config import Config
from mmengine.registry import init_default_scope
from mmseg.registry import MODELS
from PIL import Image
from pycocotools.coco import COCO

import maskwright as mw

ROOT = Path(mw.config_path("__init__.py")).parent
NAMES = sorted(
    path.relative_to(ROOT).as_posix()
    for project in ("psp_fuse", "dense_crf")
    for path in (ROOT / project).glob("*.py")
)
CLASSES = {"ade20k": 150, "voc12": 21, "coco_stuff": 171, "priors": 2, "my_data": 4}


@pytest.mark.parametrize("name", NAMES)
def test_every_config_builds_with_its_data_sets_classes(name):
    cfg = Config.fromfile(mw.config_path(name))
    cfg.model.decode_head.num_classes = cfg.model.decode_head.num_classes or CLASSES["my_data"]
    init_default_scope("mmseg")
    with torch.device("meta"):  # shapes without memory
        model = MODELS.build(cfg.model)
    (classes,) = (count for key, count in CLASSES.items() if key in name)
    assert model.out_channels == classes
    assert hasattr(model, "crf") == (cfg.tta_model.type == "CRFTTAModel")


def test_an_unknown_config_is_refused():
    with pytest.raises(mw.InputError, match="no such config"):
        mw.config_path("psp_fuse/absent.py")


def coco_stuff(coco, root):
    """Lay out a few COCO photos as COCO-Stuff, with the instance masks as the only labels."""
    for split in ("train2017", "val2017"):
        index = COCO(coco / "annotations" / f"instances_{split}.json")
        classes = {category: number for number, category in enumerate(sorted(index.cats))}
        for folder in ("images", "annotations"):
            (root / folder / split).mkdir(parents=True)
        for image in list(index.imgs.values())[:3]:
            labels = np.full((image["height"], image["width"]), 255, np.uint8)
            for instance in index.imgToAnns[image["id"]]:
                labels[index.annToMask(instance) > 0] = classes[instance["category_id"]]
            photo = Path(shutil.copy(coco / split / image["file_name"], root / "images" / split))
            name = f"{photo.stem}_labelTrainIds.png"
            Image.fromarray(labels).save(root / "annotations" / split / name)
    return root


@pytest.mark.parametrize(
    ("name", "folder"),
    [
        ("pspnet_r50_voc12", "VOCdevkit/VOC2012"),
        ("psp_fuse_r50_ade20k", "ade/ADEChallengeData2016"),
        ("psp_fuse_r50_coco_stuff", "coco"),
    ],
)
def test_each_data_set_trains_and_tests_at_batch_size_one(
    name, folder, data, tmp_path, launch, tiny
):
    root = coco_stuff(data / folder, tmp_path / "coco") if folder == "coco" else data / folder
    options = [
        *tiny,
        *(["model.decode_head.stem_channels=8"] if "fuse" in name else []),
        *(["model.decode_head.fusion_channels=8"] if "fuse" in name else []),
        "model.auxiliary_head.in_channels=16",
        "model.auxiliary_head.channels=8",
        "model.data_preprocessor.size=(64,64)",
        f"data_root={root}",
        "train_cfg.max_iters=2",
        "train_dataloader.batch_size=1",
        "train_dataloader.num_workers=0",
        "train_dataloader.dataset.pipeline.3.crop_size=(64,64)",
    ]
    for split in ("val", "test"):
        settings = ("num_workers=0", "dataset.indices=1", "dataset.pipeline.1.scale=(96,96)")
        options += [f"{split}_dataloader.{setting}" for setting in settings]
    launch("train", f"psp_fuse/{name}.py", tmp_path, options=options)
    out = ["--out", tmp_path / "out"]
    metrics = launch(
        "test", f"psp_fuse/{name}.py", tmp_path, tmp_path / "iter_2.pth", *out, options=options
    )
    (prediction,) = (tmp_path / "out").iterdir()
    photo = next(root.rglob(f"{prediction.stem}.jpg"))
    assert Image.open(prediction).size == Image.open(photo).size
    assert np.isfinite(metrics["aAcc"])
