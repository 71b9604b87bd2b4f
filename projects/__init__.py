"""The papers as plugins of MMSegmentation and Detectron2."""
