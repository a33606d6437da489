"""The manual's examples run, with a few steps of training, and its links lead somewhere."""

import re
import shlex
from pathlib import Path

import pytest
from torch.distributed.run import get_args_parser

from regard.data.reviews import generate_reviews
from regard.tasks.options import Options
from tests import pictures
from tests.published import BERT, GPT2, LLAMA, SST2, T5, real, stand_ins
from tests.workbench import succeeds, write_lines, write_pairs

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
# The guide to plugins needs a catalogue of its own, and tests/catalog/test_plugins.py runs it.
RUN = [page for page in PAGES if page.name != "plugins.md" and "```" in page.read_text("utf-8")]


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
def test_the_examples_run_in_order(page):
    if page.name in ("README.md", "pretrained.md"):
        stand_ins(Path())
    else:
        for model in (T5, GPT2, LLAMA, BERT, SST2):
            if model in page.read_text("utf-8"):
                real(model)  # Which skips the page if the model cannot be had.
    names = {}
    for language, code in re.findall(r"```(\w*)\n(.*?)```", page.read_text("utf-8"), re.DOTALL):
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
        elif language == "toml":
            Path("config.toml").write_text(code, "utf-8")
            succeeds("compare", "--config", "config.toml")
        elif language == "sh":
            for line in code.splitlines():
                program, *arguments = shlex.split(line, comments=True)
                if (
                    program == "torchrun"
                ):  # Its own flags are parsed, and one process runs the rest.
                    launch = get_args_parser().parse_args(arguments)
                    assert launch.module
                    program, arguments = launch.training_script, launch.training_script_args
                assert program in ("regard", "make", "pip")
                if program == "regard":
                    succeeds(*arguments)
                elif program == "make":
                    assert f"\n{arguments[0]}:" in (ROOT / "Makefile").read_text("utf-8")


@each_page
def test_each_link_leads_to_a_file_and_a_heading(page):
    for target, anchor in re.findall(
        r"[^\\]\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text("utf-8")
    ):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            titles = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]
