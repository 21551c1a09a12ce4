-- Pandoc keeps a formula's TeX inside its MathML. Browsers hide it, but the search would quote it.
function Math(formula)
  local html = pandoc.write(pandoc.Pandoc({pandoc.Plain({formula})}), "html", {html_math_method = "mathml"})
  return pandoc.RawInline("html", (html:gsub("<annotation .-</annotation>", "")))
end
