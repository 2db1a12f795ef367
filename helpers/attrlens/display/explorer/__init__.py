"""The explorer: a page of images and words that computes in the browser, with no server."""
