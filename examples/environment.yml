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
  - numpy
  - pillow
  - pip
  - pip:
      # conda-forge's onnxscript 0.5.6 and onnx-ir 0.1.12 are too old for PyTorch 2.13's dynamo exporter.
      - onnxscript>=0.7
