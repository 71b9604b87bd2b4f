# The chain on DINOv2 features.
_base_ = ["lab_sed.py"]

model = dict(features="deep")
