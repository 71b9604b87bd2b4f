# `./run` builds this without conda. `conda env create` reads it too.
name: maskwright
channels:
  - conda-forge
dependencies:
  - python=3.12
  - pytorch=2.10
  - torchvision
  - detectron2=0.6  # not on Windows: `python run` leaves it out, and for conda, delete this line
  - numba
  - scikit-image
  - setuptools<82  # Detectron2 imports pkg_resources
  - pip
  - pip:
      - ./tools/headless_opencv
      - -e .[heif,mmseg,dev]
