"""The papers as plugins of MMSegmentation and Detectron2."""

# What a Detectron2 config imports, unless it has CUSTOM_IMPORTS of its own.
DETECTRON2_PLUGINS = ["maskwright.projects.b_pointrend"]
