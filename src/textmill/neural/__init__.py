"""Pretrained encoders and networks: trained in Keras, saved as ONNX, run on ONNX Runtime."""

from textmill.neural.encoder import Encoder

__all__ = ["Encoder"]
