"""Tables, pictures and plots as HTML, for notebooks and the book."""
