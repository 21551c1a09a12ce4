project:
  type: website

format:
  html:
    theme: default
    html-math-method: mathml
    toc: true

website:
  title: imp_nb
  search: true
