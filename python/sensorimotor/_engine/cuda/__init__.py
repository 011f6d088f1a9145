"""The CUDA backend. Its modules import PyTorch and Triton, so they are imported on demand."""
