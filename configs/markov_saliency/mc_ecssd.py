# The MC baseline (Jiang et al. 2013): four borders, one pass, one layer.
_base_ = ["lab_ecssd.py"]

model = dict(borders="all", threshold=None, layers=[250])
