"""The tuned kernels. Each computes what the stock model does, and only the encoder calls them."""
