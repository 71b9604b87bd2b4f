"""Train a model: a .py config goes to MMSegmentation, a .yaml config to Detectron2."""

from maskwright.projects.launch import main

if __name__ == "__main__":
    raise SystemExit(main("train"))
