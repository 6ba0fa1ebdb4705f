"""Times whole fine-tuning jobs beside the Trainer of transformers."""
