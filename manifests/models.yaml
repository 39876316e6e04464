# yaml-language-server: $schema=manifest.schema.json
# Real networks, which need transformers and torchvision. As listed, they have random weights, and
# only each Hugging Face model's config is downloaded. `fastest`, or a reduced precision, downloads
# their real weights.
fusers: [eager, inductor]
modes: [eval, train]
timeout: 15m
benchmarks:
  - model: torchvision:resnet18
    shapes: {batch: 2}
  - model: hf:distilbert/distilbert-base-uncased
    shapes: {batch: 1, seq: 64}
  - model: hf:openai-community/gpt2
    shapes: {batch: 1, seq: 64}
  - model: hf:google/vit-base-patch16-224
    shapes: {batch: 1}
