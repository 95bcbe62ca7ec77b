site_name: tierra
strict: true
theme:
  name: readthedocs
  highlightjs: false
validation:
  omitted_files: warn
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [python]
          options:
            show_root_heading: true
            show_source: false
            show_bases: false
            inherited_members: true
            heading_level: 3
            members_order: source
            filters: ["!^_"]
            # A class documents its constructor's keywords, which may be those of a TypedDict.
            docstring_options: { warn_unknown_params: false, warn_missing_types: false }
nav:
  - index.md
  - Guides: [papers.md, atmosphere.md, detection.md, fitting.md, report.md, tutorial.md, no-grid.md]
  - Reference: [inputs.md, model.md, api.md, kernels.md, formats.md, performance.md]
  - The frozen studies: [protocol.md, audit.md]
  - architecture.md
