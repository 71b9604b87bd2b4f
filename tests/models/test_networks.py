import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from skimage import data as samples

from maskwright.metrics import iou
from maskwright.models.dino import load_backbone, unit
from maskwright.models.graph import normalised
from maskwright.models.sam import NO_PROMPT, OBJECT, PADDING, load_sam
from maskwright.models.weights import DINO, SAM, find_weights
from maskwright.resampling import resize

NO_GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
IN_TORCH = ["cpu:0", pytest.param("cuda", marks=NO_GPU)]


def tensor(picture):
    return normalised(torch.tensor(picture[None], dtype=torch.float32))


@pytest.mark.parametrize("device", ["cpu", *IN_TORCH])
@torch.inference_mode()
def test_dinov2_agrees_with_timm(device):
    import timm

    vit = timm.create_model(DINO, dynamic_img_size=True).eval()
    vit.load_state_dict(load_file(find_weights(DINO)))
    photos = [samples.chelsea(), samples.coffee()[:, :200], samples.chelsea()[::-1]]
    grids = load_backbone(device).encode_batch(photos, 200, (11,))
    assert [grid.shape for grid in grids] == [(12, 17, 384), (20, 10, 384), (12, 17, 384)]
    for photo, grid in zip(photos, grids, strict=True):
        tokens = vit.forward_features(tensor(resize(photo, *14 * np.array(grid.shape[:2]))))
        cosines = (unit(tokens[0, 5:].numpy()) * grid.reshape(-1, 384)).sum(axis=1)
        assert cosines.mean() > (0.975 if device == "cpu" else 0.9999)


@pytest.fixture(scope="module")
def stock():
    """Two views of a cup, a mask of the first, and the library's logits for the second."""
    from transformers import Sam2VideoConfig, Sam2VideoInferenceSession, Sam2VideoModel

    config = Sam2VideoConfig(image_size=256, memory_attention_rope_feat_sizes=[16, 16])
    config.prompt_encoder_config.image_size = 256
    config.vision_config.backbone_feature_sizes = [[64, 64], [32, 32], [16, 16]]
    model = Sam2VideoModel(config).eval()
    model.load_state_dict(load_file(find_weights(SAM)))
    first, second = (resize(samples.coffee()[:, x : x + 480], 256, 256) for x in (30, 80))
    y, x = np.mgrid[:256, :256]
    mask = ((x - 137) / 62) ** 2 + ((y - 72) / 58) ** 2 < 1
    video = torch.cat([tensor(first), tensor(second)])
    session = Sam2VideoInferenceSession(video, 256, 256, dtype=torch.float32)
    session.add_mask_inputs(session.obj_id_to_idx(1), 0, torch.tensor(mask)[None, None].float())
    session.obj_with_new_inputs = [1]
    with torch.inference_mode():
        logits = [model(session, frame_idx=frame).pred_masks for frame in (0, 1)][1]
    pointer = session.get_output(0, 0, "object_pointer").numpy().ravel()
    return first, second, mask, pointer, logits[0, 0].numpy()


@pytest.mark.parametrize("device", ["cpu", *IN_TORCH])
def test_recall_agrees_with_the_librarys_video_model(stock, device):
    first, second, mask, pointer, expected = stock
    sam = load_sam(device)
    memory = sam.memorise(sam.encode(first, 256), mask, pointer)
    decoded = sam.decode(sam.recall(sam.encode(second, 256), [(0, memory)]), NO_PROMPT)
    logits = decoded.logits[0, 1 + decoded.ious[0, 1:].argmax()]
    assert 0.05 < (expected > 0).mean() < 0.5
    assert iou(logits > 0, expected > 0) > 0.93
    assert device == "cpu" or np.abs(logits - expected).max() < 0.1


def test_a_click_selects_a_disc_in_a_picture_that_is_not_square():
    y, x = np.mgrid[:192, :320]
    disc = (x - 230) ** 2 + (y - 70) ** 2 < 40**2
    picture = np.where(disc[..., None], np.uint8([200, 40, 30]), np.uint8([90, 120, 140]))
    sam = load_sam("cpu")
    clicks = np.float32([[[230 / 320, 70 / 192, OBJECT]], [[0, 0, PADDING]]])
    decoded = sam.decode(sam.encode(picture, (192, 320)), clicks)
    assert decoded.logits.shape == (2, 4, 48, 80)
    assert iou(resize(decoded.logits[0, 0], 192, 320) > 0, disc) > 0.9
