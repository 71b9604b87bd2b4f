"""`maskwright demo`."""

from importlib.resources import files
from pathlib import Path

from maskwright.cli.options import Device, Out, Overwrite, Weights
from maskwright.cli.segment import segment

PRIOR = "motorcycle_left.png"  # model-labelled
VIEWS = (PRIOR, "motorcycle_right.png")  # Middlebury 2014, Scharstein et al., in scikit-image


def demo(
    out: Out = Path("maskwright-demo"),
    device: Device = None,
    weights: Weights = None,
    overwrite: Overwrite = False,
) -> None:
    """Run the main job on a built-in example.

    From a mask of a motorcycle in one photo, it finds the motorcycle in another.
    """
    from maskwright.cli.console import say
    from maskwright.files.output import STATE, check_out, claim_out, quoted, write_atomic

    mark = out / STATE / "demo"
    check_out(out, overwrite or mark.exists())
    claim_out(out)
    write_atomic(mark, b"")
    inputs = {out / "photos" / name: files("skimage") / "data" / name for name in VIEWS}
    inputs[out / "priors" / PRIOR] = files("maskwright.cli") / PRIOR
    for path, source in inputs.items():
        if not path.exists():
            write_atomic(path, source.read_bytes())
    photos, prior = out / "photos", out / "priors" / PRIOR
    command = f"segment {quoted(photos)} --prior {quoted(prior)} -o {quoted(out)} --overwrite"
    say(f"Running: maskwright {command}")
    segment(photos, out, [str(prior)], device=device, weights=weights, overwrite=True)
