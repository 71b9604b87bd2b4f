# The method as published, on DUT-OMRON (Yang et al. 2013).
_base_ = ["lab_ecssd.py"]

data_root = "data/dut_omron"
test_dataloader = dict(dataset=dict(data_root=data_root))
