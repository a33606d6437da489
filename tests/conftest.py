import gc
import os
import re
from pathlib import Path

import pytest
import torch
from hypothesis import settings

from tests.pitfalls import audit

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

BACKENDS = Path(__file__).with_name("backends")


def pytest_addoption(parser):
    parser.addoption(
        "--kernels",
        action="store_true",
        help="only tests/backends, and the tests elsewhere that run on each instruction set",
    )
    parser.addoption(
        "--long", action="store_true", help="whole sets, where a sample is the default"
    )


def pytest_ignore_collect(collection_path, config):
    """Spares `--kernels` the seconds that the other files take to import."""
    if config.getoption("kernels") and collection_path.match("test_*.py"):
        marked = re.search(r"each_kernel|each_\w*backend", collection_path.read_text("utf-8"))
        return None if marked or collection_path.is_relative_to(BACKENDS) else True
    return None


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """The modules and the tests last for the whole run, so Python's collector is spared them."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


def pytest_collection_modifyitems(config, items):
    if not config.getoption("kernels"):
        return
    from tests.harness import KERNELS

    def wanted(item):
        backend = item.callspec.params.get("backend") if hasattr(item, "callspec") else None
        # Tracing is slow, and asks nothing new of a kernel.
        if backend in ("sdpa", "tiled", "reference") or re.search("compile|opcheck", item.name):
            return False
        return backend in (*KERNELS, "native") or item.path.is_relative_to(BACKENDS)

    config.hook.pytest_deselected(items=[item for item in items if not wanted(item)])
    items[:] = filter(wanted, items)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    """No test reads or writes the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("REGARD_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def small_blocks(monkeypatch):
    """Has a small corpus read as a large one is: in many pieces, and through mapped files."""
    sizes = {"sources._BLOCK": 5, "mapped._BLOCK": 29, "mapped._MOST_IN_MEMORY": 64}
    sizes |= {"tables.delimited._LONGEST_QUOTE": 500, "stream._CHARACTERS_AT_ONCE": 500}
    sizes |= {"ragged._SHORT": 9, "ragged._AT_ONCE": 32, "pairs.po._AT_ONCE": 2}
    for name, size in sizes.items():
        monkeypatch.setattr(f"regard.data.{name}", size)


@pytest.fixture(params=["whole", "in pieces"])
def either_blocks(request):
    if request.param == "in pieces":
        request.getfixturevalue("small_blocks")


@pytest.fixture(scope="session")
def shared_data():
    """The public corpora, which are read in place and are no part of the repository."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public corpora are not in ../shared/data")
    return folder


def pytest_configure(config):
    if config.option.markexpr != "gpu":  # Commands take a GPU if they find one.
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
    if audit.TABLE.exists() and audit.runs_every_row(config):
        config.pluginmanager.register(audit.Audit())


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("it runs under `pytest -m gpu`, on a CUDA device")


@pytest.fixture(scope="session")
def pairs():
    """240 generated pairs of up to 20 words."""
    from regard.data.grammar import generate

    return [pair for pair in generate(600).pairs if len(pair.source.split()) <= 20]


@pytest.fixture(scope="session")
def corpus(pairs, tmp_path_factory):
    from tests.workbench import write_pairs

    return write_pairs(tmp_path_factory.mktemp("corpus") / "pairs.tsv", pairs)


@pytest.fixture(scope="session")
def run(corpus, tmp_path_factory):
    """The folder of a tiny Transformer that has learned enough to end its sentences. Read only."""
    from tests.workbench import TRANSFORMER, train

    out = tmp_path_factory.mktemp("run")
    return train(corpus, out, TRANSFORMER, steps=150, lr=0.02, beam=5).folder


@pytest.fixture(scope="session")
def text(pairs, tmp_path_factory):
    """A file of 100 generated French sentences, with a blank line after every fifth."""
    lines = [pair.target + "\n" * (n % 5 == 4) for n, pair in enumerate(pairs[:100])]
    path = tmp_path_factory.mktemp("text") / "text.txt"
    path.write_text("\n".join(lines), "utf-8")
    return path


@pytest.fixture(scope="session")
def language_run(text, tmp_path_factory):
    """The folder of a tiny character GPT, with a context of 16. Read only."""
    from tests.workbench import train_language

    return train_language(text, tmp_path_factory.mktemp("language"), steps=60, lr=0.02).folder


@pytest.fixture
def few_queries(monkeypatch):
    """Makes the recall task's validation and test parts small."""
    from tests.workbench import FEW_QUERIES

    monkeypatch.setattr(*FEW_QUERIES)


@pytest.fixture(scope="session")
def recalled(tmp_path_factory):
    """A comparison of three tiny models on recall, with few queries. Read only."""
    import regard
    from tests.workbench import FEW_QUERIES, QUICK_RECALL, RECALL_MODELS

    settings = QUICK_RECALL | {"rates": [0.001, 0.02], "trial": 0.5, "progress": False}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(*FEW_QUERIES)
        return regard.compare(
            "recall", RECALL_MODELS, out=tmp_path_factory.mktemp("recall"), **settings
        )


@pytest.fixture(scope="session")
def hub(tmp_path_factory):
    """A folder of tiny random checkpoints, each under a real model's name. Read only."""
    from tests.published import stand_ins

    return stand_ins(tmp_path_factory.mktemp("hub"))
