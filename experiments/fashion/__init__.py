"""An example of a search of architectures, with PyTorch on Fashion-MNIST."""
