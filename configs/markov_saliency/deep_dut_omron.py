# The chain on DINOv2 features.
_base_ = ["lab_dut_omron.py"]

model = dict(features="deep")
