# A dense CRF after the published method, by inheritance alone.
_base_ = ["lab_ecssd.py"]
custom_imports = dict(
    imports=["maskwright.projects.markov_saliency", "maskwright.projects.dense_crf"]
)

model = dict(
    type="WithCRF",
    segmentor="MarkovSaliency",
    crf=dict(
        type="MeanFieldCRF",
        bilateral_weight=3,
        bilateral_share=0.06,
        colour_sigma=8,
        gaussian_weight=1,
        gaussian_sigma=2,
    ),
)
