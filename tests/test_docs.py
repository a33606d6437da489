"""The manual's examples run, with a few steps of training, and what it names exists."""

import inspect
import re
import shlex
from datetime import date, timedelta
from pathlib import Path

import pytest
from torch.distributed.run import get_args_parser

import regard
from regard.data.reviews import generate_reviews
from regard.tasks.options import Options
from tests import pictures
from tests.plugins import GUIDE as PLUGINS
from tests.published import BERT, GPT2, LLAMA, SST2, T5, real, stand_ins
from tests.workbench import succeeds, write_lines, write_pairs

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.glob("*.md"))]
# The guide to plugins needs a catalogue of its own, and tests/catalog/test_plugins.py runs it.
RUN = [page for page in PAGES if page != PLUGINS and "```" in page.read_text("utf-8")]
# These quote what real models do. The other pages get tiny stand-ins.
ON_REAL_MODELS = ("guide.md", "inspecting.md")


def blocks(page):
    return re.findall(r"```(\w*)\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


def signatures(page):
    """Yields (name, arguments) from the page's `signature` blocks."""
    for language, code in blocks(page):
        if language == "signature":
            for line in re.sub(r"\n +", " ", code).splitlines():
                yield re.fullmatch(r"([\w.]+)(\(.*\))", line).groups()


def arguments_of(function):
    found = inspect.signature(function).parameters.values()
    return str(inspect.Signature([each.replace(annotation=each.empty) for each in found]))


def run_command(line):
    program, *arguments = shlex.split(line, comments=True)
    if program == "torchrun":  # Its own flags are parsed, and one process runs the rest.
        launch = get_args_parser().parse_args(arguments)
        assert launch.module
        program, arguments = launch.training_script, launch.training_script_args
    assert program in ("regard", "make", "pip")
    if program == "regard":
        succeeds(*arguments)
    elif program == "make":
        assert f"\n{arguments[0]}:" in (ROOT / "Makefile").read_text("utf-8")


@pytest.fixture
def in_a_readers_folder(tmp_path, monkeypatch, pairs, few_queries):
    """Holds the files that the examples name, and cuts every run short."""
    monkeypatch.chdir(tmp_path)
    write_pairs(Path("pairs.tsv"), pairs[:40])
    write_lines(Path("test.en"), [pair.source for pair in pairs[40:44]])
    write_lines(Path("test.fr"), [pair.target for pair in pairs[40:44]])
    write_lines(Path("book.txt"), [pair.source for pair in pairs])
    write_lines(Path("sequel.txt"), [pair.source for pair in pairs[:9]])
    reviews = (f'"{row.source}",{row.target}' for row in generate_reviews(40).rows)
    write_lines(Path("reviews.csv"), ["review,stars", *reviews])
    days = (date(2023, 1, 1) + timedelta(n) for n in range(400))
    sales = (f"{day},{200 + 40 * (day.weekday() > 4) + day.day},{day.day % 5}" for day in days)
    write_lines(Path("sales.csv"), ["date,sales,returns", *sales])
    pictures.furnish(monkeypatch)
    monkeypatch.setattr("regard.tasks.sentiment.parts._GENERATED", 60)
    monkeypatch.setattr("regard.data.graphs.generated._MEMBERS", 80)
    monkeypatch.setattr("regard.tasks.translation.dataset._GENERATED_PAIRS", 40)
    monkeypatch.setattr("regard.tasks.translation.dataset._GENERATED_SPLIT", "30,4,4")
    monkeypatch.setattr("regard.data.documents._GENERATED_PAIRS", 400)
    check = Options.__post_init__

    def check_and_shorten(options):
        check(options)
        for name, value in {"steps": 1, "minutes": None, "validations": 1}.items():
            object.__setattr__(options, name, value)

    monkeypatch.setattr(Options, "__post_init__", check_and_shorten)


@pytest.mark.filterwarnings("ignore::regard.RegardWarning")
@pytest.mark.usefixtures("in_a_readers_folder")
@pytest.mark.parametrize("page", RUN, ids=lambda page: page.name)
def test_the_examples_run_and_the_signatures_match(page):
    named = [name for name in (T5, GPT2, LLAMA, BERT, SST2) if name in page.read_text("utf-8")]
    if page.name in ON_REAL_MODELS:
        for name in named:
            real(name)  # Which skips the page if the model cannot be had.
    elif named:
        stand_ins(Path())
    names = {}
    for language, code in blocks(page):
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
        elif language == "toml":
            Path("config.toml").write_text(code, "utf-8")
            succeeds("compare", "--config", "config.toml")
        elif language == "sh":
            for line in code.replace("\\\n", "").splitlines():
                run_command(line)
    for name, arguments in signatures(page):  # A method is named by an object of the examples.
        assert arguments == arguments_of(eval(name, names)), name


def test_the_reference_has_every_public_name_and_each_functions_signature():
    reference = (DOCS / "python.md").read_text("utf-8")
    written = dict(found for page in PAGES for found in signatures(page))
    for module in (regard, regard.nn):
        for name in module.__all__:
            assert re.search(rf"[`.]{name}[`(]", reference), name
            value = getattr(module, name)
            if inspect.isfunction(value) or hasattr(value, "forward"):
                assert written.get(f"{module.__name__}.{name}") == arguments_of(value), name


def test_the_readme_lists_every_page_and_counts_the_catalogue():
    readme = PAGES[0].read_text("utf-8")
    listed = re.findall(r"\(docs/([\w-]+\.md)\)", readme.partition("## Manual")[2])
    assert sorted(listed) == [page.name for page in PAGES[1:]]
    assert f"[{len(regard.mechanisms())} mechanisms]" in readme


def test_the_architecture_names_files_that_exist():
    text = (DOCS / "architecture.md").read_text("utf-8")
    paths = re.findall(r"`([\w/]+(?:/|\*|\.py|\.h|\.cpp))`", text)
    assert paths
    folders = [ROOT, ROOT / "csrc", ROOT / "src" / "regard"]
    assert [path for path in paths if not any(any(f.glob(path)) for f in folders)] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_link_leads_to_a_file_and_a_heading(page):
    link = r'(?:[^\\]\]\(|src=")([\w./-]*)(?:#([\w-]+))?[)"]'
    for target, anchor in re.findall(link, page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            titles = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]
