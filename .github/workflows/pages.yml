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
      - uses: actions/checkout@v7
      - uses: astral-sh/setup-uv@v10.0.1
      - uses: actions/cache@v6
        with:
          path: ~/.cache/huggingface
          key: clip-weights
      - run: uv sync --locked
      - run: uv run attrlens fetch --profile "$PROFILE"
      - run: uv run attrlens book --profile "$PROFILE"
      - uses: actions/upload-pages-artifact@v5
        with:
          path: _build/html
      - uses: actions/upload-artifact@v7
        with:
          name: notebooks
          path: _build/student
          if-no-files-found: error

  # The pages' Colab and Kaggle links point to this branch, which each run replaces.
  notebooks:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/download-artifact@v8
        with:
          name: notebooks
      - run: |
          gh auth setup-git
          git init --initial-branch notebooks
          git config user.name "github-actions[bot]"
          git config user.email "41898282+github-actions[bot]@users.noreply.github.com"
          git add .
          git commit --message "Publish the notebooks of $GITHUB_SHA"
          git push --force "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" notebooks

  deploy:
    needs: notebooks
    runs-on: ubuntu-latest
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deployment.outputs.page_url }}
    steps:
      - id: deployment
        uses: actions/deploy-pages@v5
