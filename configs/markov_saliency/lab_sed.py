# The method as published, on SED (Alpert et al. 2007).
_base_ = ["lab_ecssd.py"]

data_root = "data/sed"
test_dataloader = dict(dataset=dict(data_root=data_root))
