"""What each metric is called where people read it."""

METRICS = {
    "target_f1": ("F1", "F1 of targets, matched by distance, at the model's threshold"),
    "target_precision": ("Precision", "The share of detections that hit a target"),
    "target_recall": ("Recall", "The share of targets that are hit"),
    "false_alarms_per_frame": ("False alarms", "False alarms per frame"),
    "ap_centre": ("Centre AP", "Average precision, with targets matched by distance"),
    "ap": ("AP", "COCO's average precision, at box IoU 0.5 to 0.95"),
    "ap50": ("AP50", "Average precision at box IoU 0.5"),
    "ap75": ("AP75", "Average precision at box IoU 0.75"),
    "iou": ("IoU", "Intersection over union of all pixels"),
    "pd": ("Pd", "The share of true blobs with a blob's centroid under 3 pixels from theirs"),
    "fa": ("Fa", "Pixels of unmatched blobs, per million"),
    "f_max": ("Max F", "The greatest pixel F over 256 thresholds, with beta squared 0.3"),
    "mae": ("MAE", "Mean absolute error of the map against the mask"),
    "scrg": ("SCRG", "Median gain in signal-to-clutter ratio"),
    "bsf": ("BSF", "Median background suppression factor, over the whole frame"),
    "bsf_local": ("Local BSF", "Median background suppression factor, around each target"),
    "flat_backgrounds": ("Flat backgrounds", "Targets around which the output has no deviation"),
    "flat_maps": ("Flat maps", "Frames whose whole output has no deviation"),
    "frames": ("Frames", "Frames scored"),
    "targets": ("Targets", "Labelled targets in them"),
    "min_score": ("Threshold", "The least score that is reported"),
    "parameters": ("Parameters", "Trained weights"),
    "flops": ("FLOPs", "Operations for one frame; a multiply-add counts as two"),
}
"""Key: (name, meaning)."""

OF_THE_MODEL = ("min_score", "parameters", "flops")
"""The keys whose values are the same on any split."""
OF_QUALITY = [
    key for key in METRICS if key not in (*OF_THE_MODEL, "frames", "targets", "flat_backgrounds", "flat_maps")
]
"""Those that say how well a model finds targets."""
