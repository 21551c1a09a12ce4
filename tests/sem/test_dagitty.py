"""dagitty text is read as dagitty reads it, and written so that dagitty reads it back, or else refused."""

import re

import pytest

from imp_nb import PathModel
from tests.sem.dagitty import ask_dagitty

# What dagitty 0.3-4 reads from each text: edges, and each variable with its marks.
READINGS = {
    "a E\nb O\nu U\nc A\nd 1\n\na b\nu a b\nc d": ("a->b c->d u->a u->b", "a:exposure b:outcome c:adjusted d u:latent"),
    "a E @-1.5,2\nb O @2,3\nu U @0,0\n\na b @1,1\nu a b\nb a": ("a<->b u->a u->b", "a:exposure b:outcome u:latent"),
    "a%2Bx 1\r\nb EA\r\n\r\na%2Bx b\r\n": ("a+x->b", "a+x b:exposure:adjusted"),
    "a 1\nb 1\nc 1\n\n0 1 0\n0 0 1\n0 0 0": ("a->b b->c", "a b c"),
    "a\nb\n\na b": ("a->b", "a b"),
    "dag { edge [latent] a -> b }": ("a->b", "a b edge:latent"),
    "dag { graph [latent] Node [latent] a -> b }": ("a->b", "Node:latent a b"),
    "dag { u [u] l [l] a [e] b [o] c [a] a -> b [latent] }": (
        "a->b",
        "a:exposure b:outcome c:adjusted l:latent u:latent",
    ),
    "dag { a [source] b [target] c [unobserved=1] }": ("", "a:exposure b:outcome c:latent"),
    r'dag { "rate\region" -> "a\\b" -> "c\"d" -> "e\\"f" }': (
        r'a\\b->c"d c"d->e\"f rate\region->a\\b',
        r'a\\b c"d e\"f rate\region',
    ),
}
NAMES = [
    "in",
    "_a",
    "edge",
    "dag",
    "strict",
    "Graph",
    "1",
    "-1",
    "2e-3",
    "c:\\new",
    'a"b',
    'a\\"b',
    "größe",
    " a",
    "a%20b",
]
NAMES += ["length", "x#1", "a//b", "{", "a->b"]
DESCRIBE = """
e <- edges(g)
marked <- list(latent = latents(g), exposure = exposures(g), outcome = outcomes(g), adjusted = adjustedNodes(g))
marks <- function(v) paste(c(v, names(Filter(function(own) v %in% own, marked))), collapse = ":")
list(edges = I(paste0(e$v, e$e, e$w)), nodes = I(unname(sapply(names(g), marks))), x = I(unname(coordinates(g)$x)))
"""


def described(diagram):
    edges = [f"{a}->{b}" for a, b in diagram.directed] + [f"{a}<->{b}" for a, b in diagram.bidirected]
    nodes = [":".join([v, *["latent"] * (v in diagram.latent), *diagram.roles.get(v, ())]) for v in diagram.nodes]
    return sorted(edges), sorted(nodes)


@pytest.mark.parametrize("text", READINGS)
def test_readings(text):
    model = PathModel.from_dagitty(text)
    assert described(model.source) == tuple(part.split() for part in READINGS[text])
    assert described(PathModel.from_dagitty(model.to_dagitty()).source) == described(model.source)


def test_dagitty_agrees_and_reads_what_we_write():
    named = PathModel([(name, "y") for name in NAMES])
    placed = PathModel.from_dagitty('dag { a [pos="1e-05,2"] b [pos="-1e+20,0"] a -> b }')
    assert PathModel.from_dagitty(named.to_dagitty()).source == named.source
    *readings, names, positions = ask_dagitty(DESCRIBE, [*READINGS, named.to_dagitty(), placed.to_dagitty()])
    for theirs, (edges, nodes) in zip(readings, READINGS.values(), strict=True):
        assert (sorted(theirs["edges"]), sorted(theirs["nodes"])) == (edges.split(), nodes.split())
    assert (sorted(names["edges"]), sorted(names["nodes"])) == described(named.source)
    assert positions["x"] == pytest.approx([0, -1e20], abs=1e-3)  # it keeps three decimals


@pytest.mark.parametrize(
    "text, message",
    [
        ("dag { u [latent=0] u -> x }", "whatever the value"),
        ('dag { x [exposure="false"] x -> y }', "whatever the value"),
        ("dag { u [Latent] u -> x }", "ignores the attribute 'Latent'"),
        ("dag { u [U] u -> x }", "Write 'latent'"),
        ("dag { node [latent] a -> b }", "named 'node'"),
        ('dag { "graph" -> b }', "named 'graph'"),
        ('dag { "a\tb" -> c }', "control character"),
        ("a E\nb O", "ends before any edge"),
        ("a 1\nb 1\n\na c", "Line 4, column 3: 'c' is not among"),
        ("a 1\nb S\n\na b", "selected"),
        ("a b\nb c\n\na b", "neither a mark nor a position"),
        ("a 1\nb 1\n\na a", "itself"),
    ],
)
def test_refused_by_name(text, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        PathModel.from_dagitty(text)


@pytest.mark.parametrize("name", ["node", "graph", "__proto__", "constructor", "ends\\", "a\nb", "a\u2028b"])
def test_names_that_dagitty_cannot_hold_are_not_written(name):
    with pytest.raises(ValueError, match="Rename it"):
        PathModel([(name, "y")]).to_dagitty()


def test_factors_are_written_without_their_markers():
    model = PathModel.from_lavaan("f =~ a + b + c; g =~ NA*d + e + h; g ~~ 1*g")
    again = PathModel.from_dagitty(model.to_dagitty())
    assert described(again.source) == described(model.source) and again.degrees_of_freedom == 8
    for text in ["f =~ a + b + c; f ~~ 1*f", "f =~ a + 1*b + c", "y ~ a*x + b*w; a == 2*b", "y ~ c(a, b)*x"]:
        with pytest.raises(ValueError, match="dagitty cannot say"):
            PathModel.from_lavaan(text).to_dagitty()
