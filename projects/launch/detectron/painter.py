"""Paint a test's detections on their photos."""

from pathlib import Path

from detectron2.data import MetadataCatalog
from detectron2.evaluation import DatasetEvaluator
from detectron2.utils.visualizer import Visualizer

from maskwright.files.images import read_photo

from .data import Record


class Painter(DatasetEvaluator):
    """Write `FOLDER/<photo's name>.png`, with the masks, classes and scores of `least` or more."""

    def __init__(self, dataset: str, folder: Path, least: float) -> None:
        self._known, self._folder, self._least = MetadataCatalog.get(dataset), folder, least

    def process(self, inputs: list[Record], outputs: list[Record]) -> None:
        root = Path(self._known.get("image_root", "")).absolute()
        for record, output in zip(inputs, outputs, strict=True):
            photo, found = Path(record["file_name"]).absolute(), output["instances"].to("cpu")
            is_inside = photo.is_relative_to(root) and ".." not in photo.relative_to(root).parts
            path = self._folder / f"{photo.relative_to(root) if is_inside else photo.name}.png"
            path.parent.mkdir(parents=True, exist_ok=True)
            canvas = Visualizer(read_photo(photo), self._known)
            canvas.draw_instance_predictions(found[found.scores >= self._least]).save(path)
