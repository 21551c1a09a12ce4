# `make docs` copies the notebooks into _proc/ and renders them there. The paths below are relative to nbs/.
project:
  type: website

format:
  html:
    # Other themes, and MathJax, would load from the web.
    theme: default
    html-math-method: mathml
    css: styles.css
    code-overflow: wrap
    tbl-colwidths: false
    html-table-processing: none  # it drops any output that holds an empty table
    toc: true
    grid:
      sidebar-width: 300px
      body-width: 900px
      margin-width: 220px

website:
  title: imp_nb
  search:
    location: navbar
    type: textbox
  navbar:
    background: light
  page-navigation: true
  sidebar:
    style: docked
    collapse-level: 1
    contents:
      - text: Overview
        href: index.ipynb
      - section: Tutorials
        contents: "tutorials/*.ipynb"
      - section: Results
        contents: "5*.ipynb"
      - section: API reference
        contents: "reference/*.qmd"
      - section: Foundations
        contents: "0*.ipynb"
      - section: Prediction at new sites
        contents: "1*.ipynb"
      - section: Prediction under drift
        contents: "2*.ipynb"
      - section: What a diagram determines
        contents: "3[0-6]*.ipynb"
      - section: Fitting a diagram
        contents: "3[7-9]*.ipynb"
      - section: Where the halves meet
        contents: "4[0-2]*.ipynb"
      - section: Baselines and experiments
        contents: "4[3-6]*.ipynb"
      - section: Widgets and stored models
        contents: "4[7-9]*.ipynb"
