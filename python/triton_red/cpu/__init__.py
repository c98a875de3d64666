"""The back end under the name `cpu`, by which PyTorch's Inductor asks for one."""
