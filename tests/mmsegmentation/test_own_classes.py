"""Labels and classes of the user's own, in VOC's layout."""

import shutil

import numpy as np
import pytest
import torch
from maskwright.projects.launch import load_predictor
from maskwright.projects.launch.mmsegmentation import prepare_data, read_config
from maskwright.projects.launch.mmsegmentation.predictor import build_model
from PIL import Image

import maskwright as mw

SMALL = """
_base_ = [__import__("maskwright").config_path("psp_fuse/psp_fuse_r18_voc12_cpu.py")]
model = dict(
    data_preprocessor=dict(size=None, size_divisor=4),
    backbone=dict(
        init_cfg=None, stem_channels=8, base_channels=4, num_stages=1, strides=(1,),
        dilations=(1,), out_indices=(0,), frozen_stages=-1,
    ),
    decode_head=dict(
        in_index=0, in_channels=4, channels=4, pool_scales=(), stem_channels=8,
        fusion_channels=16, num_classes=3,
    ),
    auxiliary_head=dict(num_classes=3),
)
steps = [dict(type=name) for name in ("LoadImageFromFile", "LoadAnnotations", "PackSegInputs")]
train_dataloader = dict(batch_size=1, dataset=dict(pipeline=steps))
val_dataloader = test_dataloader = dict(dataset=dict(pipeline=steps))
optim_wrapper = dict(type="OptimWrapper", optimizer=dict(lr=0.01))
train_cfg = dict(max_iters=50)
"""


@pytest.fixture
def config(tmp_path):
    (tmp_path / "small.py").write_text(SMALL)
    return tmp_path / "small.py"


@pytest.fixture
def voc(tmp_path, scene):
    """Return a function that lays out three scenes, with given labels for disc and box."""

    def write(numbers=(0, 1, 2)):
        root = tmp_path / "voc"
        for folder in ("JPEGImages", "SegmentationClass", "ImageSets/Segmentation"):
            (root / folder).mkdir(parents=True)
        for index in range(3):
            photo, labels = scene(index, box=True)
            Image.fromarray(photo).save(root / f"JPEGImages/{index}.jpg", quality=95)
            Image.fromarray(np.uint8(numbers)[labels]).save(root / f"SegmentationClass/{index}.png")
        for split, stems in (("train", "0\n1\n"), ("val", "2\n")):
            (root / f"ImageSets/Segmentation/{split}.txt").write_text(stems)
        return root

    return write


def checked(config, root, classes):
    cfg = read_config(config, [f"metainfo.classes=({classes})"] if classes else [], str(root))
    prepare_data(cfg, ["train", "val"])
    return cfg


@pytest.mark.parametrize(
    ("key", "names"),
    [("train_dataloader.dataset.metainfo", ["cat", "dog"]), ("metainfo", ["disc", "box"])],
)
def test_own_classes_are_learnt_and_predicted(config, voc, launch, scene, tmp_path, key, names):
    flags, options = ["--data", voc()], [f"{key}.classes=(background,{','.join(names)})"]
    launch("train", config, tmp_path, *flags, options=options)
    weights = tmp_path / "iter_50.pth"
    assert 80 < launch("test", config, tmp_path, weights, *flags, options=options)["mIoU"] < 100
    photo, truth = scene(7, box=True)
    objects, _ = load_predictor(config, weights)(photo)
    assert objects.classes == names and (objects.class_map() == truth).mean() > 0.95


def test_a_subset_of_a_public_set_keeps_its_published_numbers(config, voc):
    cfg = checked(config, voc((0, 8, 12)), "background,cat,dog")
    assert cfg.test_dataloader.dataset.type == "PascalVOCDataset"


@pytest.mark.parametrize(
    ("numbers", "classes", "message"),
    [
        ((0, 1, 3), "background,cat,dog", r"0\.png: has label 3, which is none of the 3 classes"),
        ((0, 1, 30), None, r"0\.png: has label 30"),
        ((0, 255, 255), "soil,crop,weed", "only one class"),
        ((0, 1, 2), "soil,crop,weed,stone", "num_classes=3, but the data has 4 classes"),
        ((0, 1, 2), None, "has 21 classes .* name your classes in metainfo.classes"),
    ],
)
def test_labels_that_would_be_dropped_are_refused(config, voc, numbers, classes, message):
    with pytest.raises(mw.InputError, match=message):
        checked(config, voc(numbers), classes)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: Image.open(path).convert("RGB").save(path), "has colours"),
        (lambda path: Image.open(path).resize((42, 30)).save(path), "42×30 .* its photo 84×60"),
        (lambda path: path.unlink(), "not found"),
        (lambda path: shutil.copy(__file__, path), ""),
    ],
)
def test_a_bad_label_file_is_named(config, voc, spoil, message):
    root = voc()
    spoil(root / "SegmentationClass/2.png")
    with pytest.raises(mw.InputError, match=rf"2\.png: .*{message}"):
        checked(config, root, "soil,crop,weed")


def test_scores_too_many_for_memory_are_taken_smaller(user_config, trained, scene, monkeypatch):
    predictor = load_predictor(user_config, trained)
    monkeypatch.setattr("maskwright.projects.launch.mmsegmentation.predictor.MAX_SCORES", 4000)
    photo, truth = scene(9)
    assert predictor.sample(photo).seg_logits.data.numel() <= 4000
    assert (predictor(photo)[0].class_map() == truth).mean() > 0.97


def test_bare_weights_take_the_classes_of_the_configs_data_set(tiny, tmp_path):
    config = mw.config_path("psp_fuse/pspnet_r50_ade20k.py")
    options = [*tiny, "model.auxiliary_head=None"]
    torch.save(build_model(read_config(config, options).model).state_dict(), tmp_path / "a.pth")
    classes = load_predictor(config, tmp_path / "a.pth", options=options).classes
    assert len(classes) == 150 and (classes[0].number, classes[0].name) == (1, "wall")
