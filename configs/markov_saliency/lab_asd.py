# The method as published, on ASD (Achanta et al. 2009).
_base_ = ["lab_ecssd.py"]

data_root = "data/asd"
test_dataloader = dict(dataset=dict(data_root=data_root))
