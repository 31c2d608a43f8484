"""TPU and GPU node pools."""
