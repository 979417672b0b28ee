"""ONNX export, and the embedder that runs on torch."""
