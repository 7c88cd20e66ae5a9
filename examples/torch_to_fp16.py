"""From a PyTorch module to a verified fp16 model. It needs torch, torchvision and onnx."""

import onnxsmith
import torch
import torchvision

image = torch.rand(1, 3, 224, 224)
torch.onnx.export(torchvision.models.resnet18().eval(), (image,), "resnet18.onnx", input_names=["image"], dynamo=False)
print(
    onnxsmith.optimize("resnet18.onnx", "resnet18.fp16.onnx", precision="fp16", sample_inputs={"image": image.numpy()})
)
