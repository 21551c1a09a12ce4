"""Reading and writing lavaan and dagitty text."""

import json
import random
import re
from contextlib import suppress

import numpy as np
import pytest

from imp_nb import PathModel
from imp_nb.sem.diagram.text import ModelSyntaxError
from tests.sem.support import random_model

lavaan, dagitty = PathModel.from_lavaan, PathModel.from_dagitty
REFUSED = {
    "lavaan_manual_all_operators.lav": "thresholds",
    "didelez2010.dagitty": "selected",
}


def graph_of(diagram):
    directed = {(str(tail), str(head)) for tail, head in diagram.directed}
    return set(map(str, diagram.nodes)), directed, {frozenset(map(str, pair)) for pair in diagram.bidirected}


def restrictions_of(diagram):
    def spelled(key):
        return frozenset(map(str, key)) if key.operator == "~~" else tuple(map(str, key))

    return [{spelled(key): value for key, value in table.items()} for table in (diagram.fixed, diagram.labels)]


def assert_same_model(again, model):
    """Written as factors where the projection would lose something, and otherwise as that projection."""
    assert graph_of(again.source) == graph_of(model.source if again.latent else model.diagram)
    assert again.degrees_of_freedom == model.degrees_of_freedom
    assert model.diagram is not model.source or restrictions_of(again.source) == restrictions_of(model.source)


@pytest.fixture
def model_files(shared):
    return sorted(path for path in (shared / "data" / "model-files").iterdir() if path.suffix != ".json")


def test_real_files(model_files):
    expected = json.loads((model_files[0].parent / "expected.json").read_text())
    assert len(model_files) > len(REFUSED)
    for path in model_files:
        if path.name in REFUSED:
            with pytest.raises(ModelSyntaxError, match=REFUSED[path.name]):
                PathModel.read(path)
            continue
        model, truth = PathModel.read(path), expected.get(path.name)
        if truth is None:  # Bollen's political democracy
            assert (len(model.latent), model.table.free_count) == (3, 28)
            continue
        nodes, directed, bidirected = graph_of(model.source)
        assert directed == set(map(tuple, truth["directed"])), path.name
        assert bidirected == set(map(frozenset, truth["bidirected"])), path.name
        assert nodes == set(truth.get("nodes", nodes)) and set(model.latent) == set(truth.get("latent", ()))
        assert_same_model(lavaan(model.to_lavaan(backticks=True)), model)
        assert not model.identify().undecided


def test_real_files_saved_otherwise(model_files, tmp_path):
    changes = [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: "\ufeff" + text.replace("\n", " \t\n\n"),
        lambda text: text.replace(" ", "\xa0\t"),
        lambda text: re.sub(r" *(~+|<?->|:=|\+|\*) *", r"\1", text),
    ]
    for path in model_files:
        for change in changes if path.name not in REFUSED else []:
            (tmp_path / "model").write_bytes(change(path.read_text()).encode())
            assert PathModel.read(tmp_path / "model").source == PathModel.read(path).source, path.name


SAMPLES = [
    'y ~ b*m + start(1)*x + -0.3*w + NA*v + 1 #\nm ~ label("a")*x + 0.5?w\ny ~~ 2*y + m; ab := (a*b)^2/exp(1)\na == b',
    'y + z ~ equal("m~x")*m + `a b`; m ~ c(1)*x + 0; k := -sqrt(2) - j; j := 1e3',
    "f =~ NA*a + c(k, l)*b + start(2)*c; g =~ d + a:b; h =~ f + g; f ~ c(0, NA)*1; f ~~ 1*f; y ~ j*f; k == -j + 1",
    'dag G { bb="0,0,1,1"; u [latent,pos="1,2"] "a b" <- u -> {x {y -> z}} x <-> y [pos="-1,1e-3", beta=-0.3] }',
]


def test_fuzzing_raises_only_syntax_errors():
    rng, pieces = random.Random(0), [piece for text in SAMPLES for piece in re.findall(r"\w+|[<>~:=-]+|\W", text)]
    pieces += ["\\", "\0", "\r", "\ud800", "1e999", '""', "''", "``", "()", "{}", "[]", "é", "²", "0", "pag", "graph"]
    read = 0
    for _ in range(6000):
        sample = rng.randrange(len(SAMPLES))
        words = re.findall(r"\w+|[<>~:=-]+|\W", SAMPLES[sample])
        for _ in range(rng.randint(1, 3)):
            start = rng.randrange(len(words) + 1)
            words[start : start + rng.choice([0, 1, 1, 3])] = rng.choices(pieces, k=rng.randint(0, 2))
        with suppress(ModelSyntaxError):
            model = (dagitty if sample == 3 else lavaan)("".join(words))
            read += 1
            try:
                again = dagitty(model.to_dagitty()) if sample == 3 else lavaan(model.to_lavaan(backticks=True))
            except ValueError as error:
                pytest.fail(f"{''.join(words)!r} was read but not written: {error}")
            assert graph_of(again.source) == graph_of(model.source)
            assert restrictions_of(again.source) == restrictions_of(model.source)
    assert read > 500


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("comment", ["#", "!"])
def test_statements_over_several_lines(ending, comment):
    text = "\ufeffy ~\n a +\n b # note\n\n + c; a ~~\n b".replace("\n", ending).replace("#", comment)
    assert (lavaan(text).directed, lavaan(text).bidirected) == ([("a", "y"), ("b", "y"), ("c", "y")], [("a", "b")])


@pytest.mark.parametrize(
    "text, bidirected",
    [
        ("y ~ a + b + c; a ~~ b", ["ab"]),
        ("y ~ a + b + c; a ~~ a", ["bc"]),
        ("y ~ a + b + c; a ~ 1", ["bc"]),
        ("y + z ~ a", ["yz"]),
        ("y + z ~ a; z ~~ 0*y", []),
        ("y + z ~ a; a ~ 0*z", []),
        ("y ~ a + b + 0*c", ["ab", "ac", "bc"]),
    ],
)
def test_covariances_that_lavaan_adds(text, bidirected):
    for model in (lavaan(text), lavaan(lavaan(text).to_lavaan())):
        assert graph_of(model.diagram)[2] == set(map(frozenset, bidirected))


def test_modifiers():
    diagram = lavaan("y ~ 0.5*x + NA*w + -0.3*v + 1e-2*s + (1/4)*t + start(1)*u + b*u + 2?r + 'k'*q + 0").diagram
    assert {key.right: value for key, value in diagram.fixed.items()} == {
        "x": 0.5,
        "v": -0.3,
        "s": 0.01,
        "t": 0.25,
        "": 0,
    }
    assert {key.right: label for key, label in diagram.labels.items()} == {"u": "b", "q": "k"}
    assert len(diagram.directed) == 8 and diagram.intercepts == ("y",)


@pytest.mark.parametrize(
    "text", ["m ~ a*x; y ~ a*m", "m ~ a*x; y ~ b*m; b == a", 'm ~ x; y ~ equal("m ~ x")*m', "m ~ a*x; y ~ m; y ~ a*m"]
)
def test_ways_to_say_equal(text):
    assert lavaan(text).degrees_of_freedom == lavaan(lavaan(text).to_lavaan()).degrees_of_freedom == 2


@pytest.mark.parametrize(
    "formula, value",
    [
        ("a*b + 1", 7),
        ("a - b - 1", -2),
        ("a/b/2*9", 3),
        ("-a^2", -4),
        ("(-a)^2 - (a - b)", 5),
        ("a^b^2", 512),
        ("a^-1 * sqrt(abs(-8*a))", 2),
        ("a*\n(b\n)", 6),
        ("100" + " - a + b" * 2000, 2100),
    ],
    ids=lambda given: str(given)[:20],
)
def test_definitions(formula, value):
    model = lavaan(f"m ~ a*x; y ~ b*m; q := {formula}")
    for diagram in (model.diagram, lavaan(model.to_lavaan(backticks=True)).diagram):
        found, slopes = diagram.definitions["q"].evaluate({"a": 2, "b": 3})
        moved = diagram.definitions["q"].evaluate({"a": 2 + 1e-6, "b": 3})[0]
        assert (found, slopes["a"]) == pytest.approx((value, (moved - found) * 1e6), rel=1e-4)


def test_definitions_follow_their_dependencies_and_removed_edges():
    definitions = lavaan("m ~ a*x; y ~ b*m + c*x; total := ab + c; ab := a*b; c == 0").diagram.definitions
    assert {name: str(formula) for name, formula in definitions.items()} == {"ab": "a*b", "total": "ab + 0"}
    assert list(definitions) == ["ab", "total"]


@pytest.mark.parametrize(
    "read, text, message",
    [
        (lavaan, "m ~ x\ny ~ b b", "Line 2, column 7"),
        (lavaan, "y ~ a +", "not finished"),
        (lavaan, "y ~ a\nb", "Line 2"),
        (lavaan, "y ~ a - b", "joined by"),
        (lavaan, "f =~ a + b; a ~ f", "both a loading and a regression"),
        (lavaan, "f =~ a + b; y ~ f + f:x", "product with a factor"),
        (lavaan, "level: 1\nf =~ a + b", "multilevel"),
        (lavaan, "y ~ x\ngroup: B\ny ~ x", "'group:' blocks"),
        (lavaan, "log(y) ~ x", "Add it to the data as a column"),
        (lavaan, "y ~ x | z", "write 'y ~ x; x ~ z; x ~~ y'"),
        (lavaan, "f <~ a + b", "'<~'"),
        (lavaan, "y | t1 + t2", "thresholds"),
        (lavaan, "y ~ a + a:b:c", "product term"),
        (lavaan, "y ~ log(x)", "name of a variable"),
        (lavaan, "y ~ c(a, b)*x + c(1, 2, 3)*w", "3 entries"),
        (lavaan, "y ~ a*x; a > 0", "inequality"),
        (lavaan, "y ~ a*x + b*w; a == b^2", "must be linear"),
        (lavaan, "y ~ 1*x + 2*x", "both 1.0 and 2.0"),
        (lavaan, "y ~ y", "itself"),
        (lavaan, "y ~ x; y ~~ -1*y", "negative"),
        (lavaan, "y ~ a*x; p := q; q := p", "itself"),
        (lavaan, "y ~ a*x; p := a*b", "'b', which labels nothing"),
        (lavaan, 'y ~ a*x; ab := __import__("os")', "not available"),
        (lavaan, "model <- 'y ~ x'", "R code"),
        (lavaan, "y ∼ x", "unexpected character"),
        (lavaan, "# nothing", "no observed variable"),
        (lavaan, "y ~ a*x; p := " + "-" * 5000 + "a", "nests"),
        (lavaan, "y ~ " + "+".join(f"x{i}" for i in range(1500)), "limit is 200,000"),
        (dagitty, "a -> b-c", "hyphens"),
        (dagitty, "a -> b-2", "hyphens"),
        (dagitty, "a → b", "unexpected character"),
        (dagitty, "a -- b", "undirected"),
        (dagitty, "a @-> b", "partly directed"),
        (dagitty, "pag{ a -> b }", "a pag"),
        (dagitty, "dga{ a -> b }", "not a type of graph"),
        (dagitty, "dag{ a -> b } dag{ c }", "one graph"),
        (dagitty, "dag{ a -> b", "not finished"),
        (dagitty, "dag{ s [selected] a -> s }", "selected"),
        (dagitty, 'dag{ a [pos="1"] }', "two numbers"),
        (dagitty, "dag{ a -> {a b} }", "itself"),
        (dagitty, "{" * 5000 + "a" + "}" * 5000, "nests"),
        (dagitty, b"a -> b", "must be a str"),
    ],
    ids=lambda given: given[:30] if isinstance(given, str) else None,
)
def test_refusals(read, text, message):
    with pytest.raises(ModelSyntaxError, match=re.escape(message)):
        read(text)


def test_an_accent_is_the_same_composed_or_not():
    assert lavaan("caf\xe9 ~ x; y ~ cafe\u0301").nodes == ["caf\xe9", "x", "y"]


def test_names_survive_both_syntaxes():
    names = [
        "body mass",
        "risk.work1",
        "größe",
        "आय",
        "年龄",
        'a"b',
        "a`b",
        "c:\\new",
        "1",
        "NA",
        "dag",
        "x#1",
    ]
    model = PathModel([(name, "y") for name in names], labels={("1", "y"): "NA"})
    for again in (lavaan(model.to_lavaan(backticks=True)), dagitty(model.to_dagitty())):
        assert graph_of(again.diagram) == graph_of(model.diagram)
    assert dagitty('dag{ "body mass" -> y; risk.work1 -> y; आय -> y }').nodes == ["body mass", "y", "risk.work1", "आय"]


@pytest.mark.parametrize("kind", ["free", "restricted", "latent"])
def test_random_models_are_written_back(kind):
    rng = np.random.default_rng(0)
    for trial in range(100):
        model = random_model(rng, trial % 2, kind=kind)
        assert_same_model(lavaan(model.to_lavaan(backticks=True)), model)
        if kind != "restricted":
            assert graph_of(dagitty(model.to_dagitty()).diagram) == graph_of(model.diagram)


def test_dagitty_cannot_hold_restrictions():
    with pytest.raises(ValueError, match="dagitty cannot say"):
        lavaan("m ~ a*x; y ~ a*m").to_dagitty()
    assert len(dagitty(lavaan("m ~ a*x; y ~ b*m; ab := a*b").to_dagitty()).directed) == 2


def test_files(tmp_path):
    path = tmp_path / "model.txt"
    path.write_text("größe ~ x", encoding="utf-16")
    with pytest.raises(ValueError, match="Save it as UTF-8"):
        PathModel.read(path)
    assert PathModel.read(str(path), encoding="utf-16").directed == [("x", "größe")]
    path.write_text('"a~b" -> y  # y ~ x')
    with path.open() as file:
        assert PathModel.read(file).directed == [("a~b", "y")]
    for text in ("y ~ x", "f =~ a + b"):
        with pytest.raises(ValueError, match="from_lavaan"):
            PathModel.read(text)
