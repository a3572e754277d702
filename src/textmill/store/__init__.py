"""Everything that touches MLflow. Its modules import MLflow only when they must."""
