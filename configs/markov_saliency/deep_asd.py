# The chain on DINOv2 features.
_base_ = ["lab_asd.py"]

model = dict(features="deep")
