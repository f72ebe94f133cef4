# For export_models.py and shapes/train.py. Building headrace, its tests and its demo need none of this.
name: headrace-examples
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - pytorch-cpu>=2.9
  - torchvision
  - timm
  - transformers>=5
  - huggingface_hub
  - onnx
  - onnxscript
  - numpy
  - pillow
