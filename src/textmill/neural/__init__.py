"""Pretrained encoders and networks: trained in Keras, saved as ONNX, run on ONNX Runtime.

`bert`, `training`, `lstm` and `fine_tuning` import TensorFlow, and run only in a child process.
"""
