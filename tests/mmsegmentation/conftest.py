"""These tests also run on the original MMSegmentation 1.2.2: see docs/configs.md."""

import cv2
import numpy as np
import pytest
from PIL import Image

import maskwright as mw

pytest.importorskip("mmseg")

from maskwright.projects.launch import mmsegmentation, parse_arguments

# A network of a few thousand weights, in place of a shipped config's ResNet.
TINY = [
    "model.backbone.init_cfg=None",
    "model.backbone.depth=18",
    "model.backbone.stem_channels=8",
    "model.backbone.base_channels=4",
    "model.decode_head.in_channels=32",
    "model.decode_head.channels=8",
]


@pytest.fixture(scope="session")
def tiny():
    return TINY


@pytest.fixture(scope="session")
def scene():
    """Return a function that draws a red disc, and maybe a blue box, on noisy green."""

    def draw(seed, shape=(60, 84), box=False):
        random = np.random.default_rng(seed)
        labels = np.zeros(shape, np.uint8)
        centre = (int(random.integers(20, 32)), int(random.integers(20, 40)))
        cv2.circle(labels, centre, 15, 1, -1)
        if box:
            labels[10:44, 56:78] = 2
        colours = np.array([[40, 140, 60], [220, 40, 40], [40, 50, 220]])
        photo = colours[labels] + random.normal(0, 2, (*shape, 3))
        return photo.astype(np.uint8), labels

    return draw


@pytest.fixture(scope="session")
def photo_set(tmp_path_factory, scene):
    """Five photos of two sizes with their true masks, and one prior."""
    root = tmp_path_factory.mktemp("set")
    for folder in ("images", "masks", "priors"):
        (root / folder).mkdir()
    for index in range(5):
        photo, labels = scene(index, (60, 84) if index % 2 else (72, 56))
        Image.fromarray(photo).save(root / "images" / f"{index}.png")
        for folder in ("masks", "priors") if index == 0 else ("masks",):
            Image.fromarray(labels * 255).save(root / folder / f"{index}.png")
    return root


@pytest.fixture(scope="session")
def user_config(tmp_path_factory, photo_set):
    """A config in a user's own folder, which inherits the whole recipe and shrinks it."""
    path = tmp_path_factory.mktemp("user") / "mine.py"
    path.write_text(
        f"""
_base_ = [__import__("maskwright").config_path("psp_fuse/psp_fuse_r50_priors.py")]
model = dict(
    backbone=dict(
        init_cfg=None, depth=18, stem_channels=8, base_channels=4, num_stages=1,
        strides=(1,), dilations=(1,), out_indices=(0,),
    ),
    decode_head=dict(
        in_index=0, in_channels=4, channels=4, pool_scales=(), dropout_ratio=0,
        stem_channels=8, fusion_channels=16,
    ),
    crf=dict(bilateral_sigma=20, bilateral_weight=3, gaussian_weight=0),
)
dataset = dict(data_root={str(photo_set)!r}, pipeline=[dict(type="PackSegInputs")])
train_dataloader = dict(dataset=dataset)
test_dataloader = dict(dataset=dataset)
tta_pipeline = [dict(type="TestTimeAug", transforms=[
    [dict(type="RandomFlip", prob=p) for p in (0.0, 1.0)], [dict(type="PackSegInputs")]
])]
optim_wrapper = dict(optimizer=dict(_delete_=True, type="Adam", lr=0.005))
param_scheduler = [dict(type="PolyLR", eta_min=0.004, by_epoch=False)]
train_cfg = dict(max_iters=40)
default_hooks = dict(checkpoint=dict(interval=10))
"""
    )
    return path


@pytest.fixture(scope="session")
def launch():
    """Return a function that runs tools/train.py or tools/test.py in this process."""

    def run(action, config, work_dir, *flags, options=()):
        config = mw.config_path(config) if isinstance(config, str) else config
        line = [
            config,
            *flags,
            "--work-dir",
            work_dir,
            "--cfg-options",
            "log_level=ERROR",
            *options,
        ]
        return getattr(mmsegmentation, action)(parse_arguments(action, list(map(str, line))))

    return run


@pytest.fixture(scope="session")
def trained(tmp_path_factory, user_config, launch):
    folder = tmp_path_factory.mktemp("trained")
    launch("train", user_config, folder)
    return folder / "iter_40.pth"
