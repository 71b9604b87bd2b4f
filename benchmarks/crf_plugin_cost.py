"""What the plugin's CRF adds to a prediction, against `mw.dense_crf` on the same scores.

    python benchmarks/crf_plugin_cost.py PHOTOS SAVED

SAVED is what `SaveScoresHook` wrote. The plugin's time includes reading the photo again.
"""

import argparse
import time
from functools import partial
from pathlib import Path

import numpy as np
import torch
from maskwright.projects import dense_crf as plugin
from mmengine.structures import PixelData
from mmseg.models import BaseSegmentor
from mmseg.registry import MODELS
from mmseg.structures import SegDataSample

import maskwright as mw
from maskwright.files.images import read_photo
from maskwright.files.scores import read_scores


@MODELS.register_module()
class GivenScores(BaseSegmentor):
    """A segmentor that takes no time: its input is the logits."""

    extract_feat = encode_decode = loss = _forward = None

    def predict(self, inputs: torch.Tensor, data_samples: list) -> list:
        data_samples[0].seg_logits = PixelData(data=inputs[0])
        return data_samples


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("photos", type=Path)
    parser.add_argument("saved", type=Path)
    parser.add_argument("--count", type=int, default=10, help="how many photos")
    args = parser.parse_args()
    print("| solver | `mw.dense_crf` | plugin | added |\n|---|---|---|---|")
    for kind in (plugin.MeanFieldCRF, plugin.QPCRF, plugin.QPHCRF):
        model, seconds = plugin.WithCRF({"type": kind}, "GivenScores"), []
        for file in sorted((args.saved / "scores").iterdir())[: args.count]:
            path, probs = args.photos / f"{file.stem}.jpg", read_scores(file).clip(1e-8)
            direct = partial(mw.dense_crf, read_photo(path), probs, kind.solver)
            best = np.full(2, np.inf)
            for _ in range(3):
                sample = SegDataSample(metainfo={"img_path": str(path)})
                plugged = partial(model.predict, torch.from_numpy(probs).log()[None], [sample])
                for place, call in enumerate((direct, plugged)):
                    start = time.perf_counter()
                    call()
                    best[place] = min(best[place], time.perf_counter() - start)
            seconds.append(best)
        function, whole = 1000 * np.mean(seconds, axis=0)
        print(
            f"| {kind.solver} | {function:.0f} ms | {whole:.0f} ms | {whole / function - 1:.0%} |"
        )


if __name__ == "__main__":
    main()
