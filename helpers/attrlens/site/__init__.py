"""Building the site: percent scripts to notebooks, through papermill, into Jupyter Book."""
