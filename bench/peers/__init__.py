"""onnxsmith beside its peers, each result judged by code that shares nothing with any of them."""
