# conda env create -f environment.yml    (from this folder; versions stand in pyproject.toml)
name: attrlens
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.14
  - pip
  - pip:
      - --editable .[dev]
