# The chain on DINOv2 features.
_base_ = ["lab_ecssd.py"]

model = dict(features="deep")
