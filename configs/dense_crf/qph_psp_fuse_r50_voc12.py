# Both papers together, by inheritance alone. It takes its parent's checkpoint.
_base_ = ["../psp_fuse/psp_fuse_r50_voc12.py"]
custom_imports = dict(imports=["maskwright.projects.psp_fuse", "maskwright.projects.dense_crf"])

model = dict(type="WithCRF", crf=dict(type="QPHCRF"))
tta_model = dict(type="CRFTTAModel")
