"""Export to ONNX: `legalize` rewrites the graph, and `model` writes it down."""
