title: Attributes from Images
author: the Attributes from Images contributors
copyright: "2027"
only_build_toc_files: true
exclude_patterns: [downloads, generated, results, _static, _vendor]

# `attrlens book` runs the chapters with papermill. Jupyter Book only renders them, because its own
# cache would keep old figures after a helper or the data changed.
execute:
  execute_notebooks: "off"
  stderr_output: remove

bibtex_bibfiles: [references.bib]

parse:
  myst_enable_extensions: [colon_fence, deflist, dollarmath]

html:
  use_multitoc_numbering: false
  extra_footer: An independent reproduction. Images keep the licences that their captions give.

launch_buttons:
  binderhub_url: ""

sphinx:
  config:
    # Only what the book uses. Jupyter Book's own list adds Thebe, whose script fails on every page.
    extensions:
      - jupyter_book
      - myst_nb
      - sphinx_book_theme
      - sphinx_comments  # adds nothing, but Jupyter Book always configures it
      - sphinx_copybutton
      - sphinx_design
      - sphinx_external_toc
      - sphinxcontrib.bibtex
      - sphinx.ext.autodoc
      - sphinx.ext.napoleon
    language: en
    html_extra_path: [_vendor]  # Jupyter Book would load a script in a static path a second time
    html_context: { default_mode: auto }
    mathjax_path: ../mathjax/tex-svg.js  # MathJax 3.2.2, bundled so that the site works offline
    mathjax3_config:
      options: { enableMenu: false }
    myst_heading_anchors: 2
    nb_merge_streams: true
    autodoc_member_order: bysource
    autodoc_typehints: description
    autodoc_typehints_description_target: documented_params
    napoleon_custom_sections: [Returns]  # as prose: otherwise all before a colon is taken for a type
    python_use_unqualified_type_names: true
    html_favicon: _static/icon.svg
    html_theme_options:
      use_download_button: false
      navigation_with_keys: false
      # Anything here draws a second header, whose hidden buttons take over the menu and the contents.
      navbar_persistent: []
