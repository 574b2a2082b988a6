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
      - problems.md
      - tutorial.md
      - recipes.md
      - glossary.md
  - Planning:
      - goals.md
      - today.md
      - groups.md
      - market.md
      - whole-customers.md
      - bays.md
      - what-ifs.md
      - outputs.md
      - report.md
      - qgis.md
      - second-questions.md
  - Your data:
      - straight-lines.md
      - importing.md
      - roads.md
      - matrices.md
      - tables.md
      - instances.md
      - checking.md
  - Reference:
      - commands.md
      - library.md
      - reference.md
      - exact.md
      - benchmarks.md
  - Research:
      - model.md
      - heuristics.md
      - studies.md
      - generator.md
      - learning.md
      - baselines.md
      - findings.md
  - The project:
      - architecture.md
