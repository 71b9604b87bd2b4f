_base_ = ["mf_dinov2_voc12.py"]

model = dict(crf=dict(type="QPHCRF"))
