site_name: mitlp-opt
strict: true
hooks: [docs/hooks.py]
exclude_docs: |
  hooks.py
  __pycache__/
watch: [README.md, src]

theme:
  name: material
  font: false  # the default fonts come from the network
  features: [content.code.copy, navigation.sections, search.highlight]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}  # as git hosts do

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            extensions: [docs/hooks.py]
            docstring_section_style: list
            docstring_options: {warn_missing_types: false}
            filters: ["!^_", "!^EXTENSIONS$"]
            heading_level: 3
            inherited_members: true
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false

nav:
  - Home: index.md
  - Start:
      - tutorial.md
      - recipes.md
  - Your data:
      - importing.md
      - matrices.md
      - instances.md
      - checking.md
      - generator.md
  - Planning:
      - goals.md
      - bays.md
      - buildable.md
      - what-ifs.md
      - comparing.md
      - second-questions.md
      - outputs.md
  - Reference:
      - commands.md
      - library.md
      - reference.md
  - Methods and research:
      - model.md
      - exact.md
      - heuristics.md
      - baselines.md
      - studies.md
      - findings.md
      - learning.md
      - predictions.md
  - The project:
      - benchmarks.md
      - architecture.md
