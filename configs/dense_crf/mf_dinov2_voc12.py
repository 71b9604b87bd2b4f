# Mean field after dinov2_voc12_cpu.py, whose checkpoint it takes. The parameters are those of all
# three solvers, chosen by mIoU on VOC photos that are neither trained nor tested on.
_base_ = ["dinov2_voc12_cpu.py"]

model = dict(
    type="WithCRF",
    crf=dict(
        type="MeanFieldCRF",
        bilateral_weight=4,
        bilateral_share=0.06,
        colour_sigma=6,
        gaussian_weight=2,
        gaussian_share=0.004,
        clique_cost=600,
        clique_variance=1000,
        clique_share=0.5,
    ),
)
tta_model = dict(type="CRFTTAModel")
