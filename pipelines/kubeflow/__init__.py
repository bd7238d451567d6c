"""Compiles TFX pipelines for Kubeflow Pipelines, and submits and schedules them."""
