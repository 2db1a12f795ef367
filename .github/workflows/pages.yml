name: Publish the book

on:
  push:
    branches: [main]
  workflow_dispatch:
    inputs:
      profile:
        description: Only the starter's pictures are openly licensed. Check the terms of any other.
        type: choice
        options: [starter, classroom]
        default: starter

permissions:
  contents: read

concurrency:
  group: pages

jobs:
  build:
    runs-on: ubuntu-latest
    env:
      PROFILE: ${{ inputs.profile || 'starter' }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: actions/cache@v4
        with:
          path: ~/.cache/huggingface
          key: clip-weights
      - run: make setup
      - run: .venv/bin/attrlens fetch --profile "$PROFILE"
      - run: .venv/bin/attrlens book --profile "$PROFILE"
      - uses: actions/upload-pages-artifact@v3
        with:
          path: _build/html

  deploy:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deployment.outputs.page_url }}
    steps:
      - id: deployment
        uses: actions/deploy-pages@v4
