"""Readers of the annotators' formats: COCO, YOLO, labelme, and lists of class names."""
