site_name: audiofew
site_description: Recognises sounds from a few examples
site_dir: build/site
use_directory_urls: false  # so that the site also opens from disk
strict: true
exclude_docs: "*.py"
hooks: [docs/site_hooks.py]
validation:
  omitted_files: warn
  anchors: warn

theme:
  name: material
  font: false  # a web font would be requested from a third party
  features: [content.code.copy, navigation.sections]

markdown_extensions:
  - md_in_html
  - pymdownx.superfences
  - toc: {permalink: true}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            heading_level: 2
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            merge_init_into_class: true
            members_order: source
            separate_signature: true
            show_signature_annotations: true

nav:
  - index.md
  - Tutorials:
      - tutorial-survey.md
      - tutorial-research.md
  - Your own sounds:
      - web.md
      - own-sounds.md
      - encoders.md
      - detection.md
      - live.md
      - search.md
      - survey.md
      - annotations.md
      - audio.md
  - Research:
      - training.md
      - comparing.md
      - datasets.md
      - papers.md
      - methods.md
      - extending.md
      - results.md
  - Reference:
      - commands.md
      - api.md
      - protocol.md
      - performance.md
      - architecture.md
      - limits.md
      - glossary.md
      - changelog.md
