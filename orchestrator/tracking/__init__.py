"""Mirrors a sweep's ledger into MLflow. Only child processes ever import MLflow."""
