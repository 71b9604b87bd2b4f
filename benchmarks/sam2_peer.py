"""SAM 2.1 (hiera-tiny) on a photo set, as a video that starts from the first photo's mask.

python benchmarks/sam2_peer.py PHOTOS PRIOR OUT [float32|bfloat16]
"""

import sys
from functools import cache
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from transformers import Sam2VideoModel, Sam2VideoProcessor, logging

MODEL = "facebook/sam2.1-hiera-tiny"
SIDE = 1024  # SAM squeezes every frame to this square, so photos of mixed sizes lose nothing


@cache
def load(dtype: str) -> tuple[Sam2VideoModel, Sam2VideoProcessor]:
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    model = Sam2VideoModel.from_pretrained(MODEL, dtype=getattr(torch, dtype))
    return model.eval(), Sam2VideoProcessor.from_pretrained(MODEL)


@torch.inference_mode()
def track(photos: list[np.ndarray], prior: np.ndarray, dtype: str = "float32") -> list[np.ndarray]:
    model, processor = load(dtype)
    *frames, start = (
        np.array(Image.fromarray(image).resize((SIDE, SIDE), Image.Resampling.BILINEAR))
        for image in (*photos, (prior > 0) * np.uint8(255))
    )
    session = processor.init_video_session(frames, inference_device="cpu", dtype=model.dtype)
    processor.add_inputs_to_inference_session(session, 0, obj_ids=1, input_masks=start > 127)
    masks = []
    for output in model.propagate_in_video_iterator(session, start_frame_idx=0):
        size = photos[output.frame_idx].shape[:2]
        (mask,) = processor.post_process_masks([output.pred_masks.float()], [size])
        masks.append(mask[0, 0].numpy())
    return masks


if __name__ == "__main__":
    paths, out = sorted(Path(sys.argv[1]).iterdir()), Path(sys.argv[3])
    images = [np.array(Image.open(path).convert("RGB")) for path in paths]
    results = track(images, np.array(Image.open(sys.argv[2]).convert("L")), *sys.argv[4:])
    out.mkdir(parents=True, exist_ok=True)
    for path, result in zip(paths, results, strict=True):
        Image.fromarray(result).save(out / f"{path.stem}.png")
