"""The process that copies a run from the store to MLflow. Only it imports MLflow."""
