"""A project: its params, stages, report and studies, and making and retraining it."""
