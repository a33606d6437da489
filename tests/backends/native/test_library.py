import warnings

import pytest

import regard
from regard.backends.dispatch import watch_backends
from regard.backends.native import library
from tests.harness import equal, plain, qkv


def test_the_native_library_loaded():
    assert library.MISSING is None
    assert {"baseline", "neon"} & set(library.KERNELS)
    assert library.instruction_set == min(library.KERNELS, key=library.INSTRUCTION_SETS.index)


def test_a_missing_or_broken_file_is_the_error_that_import_survives(monkeypatch, tmp_path):
    monkeypatch.delenv("REGARD_KERNELS", raising=False)
    monkeypatch.setattr(regard, "__path__", [str(tmp_path)])
    with pytest.raises(OSError, match="without its kernels"):
        library._load()
    (tmp_path / "libregard_kernels.so").write_text("Not a library.")
    with pytest.raises(OSError, match="libregard_kernels"):
        library._load()


def test_a_variable_names_another_build_and_ours_never_stands_in_for_it(monkeypatch, tmp_path):
    monkeypatch.setenv("REGARD_KERNELS", str(tmp_path / "other.so"))
    with pytest.raises(OSError, match=r"other\.so"):
        library._load()


@pytest.fixture
def _missing(monkeypatch):
    monkeypatch.setattr(library, "MISSING", "regard was installed without its kernels")
    library.warn_if_missing.cache_clear()
    yield
    library.warn_if_missing.cache_clear()


@pytest.mark.usefixtures("_missing")
def test_without_the_library_attention_still_runs_and_warns_once():
    x = qkv(9)
    with warnings.catch_warnings(record=True) as caught, watch_backends() as used:
        warnings.simplefilter("always")
        equal(regard.attend(*x), plain(*x))
        regard.attend(*x, dropout=0.1)
    assert used == {"sdpa", "tiled"}
    assert [warning.category for warning in caught] == [regard.RegardWarning]
    assert "Install GCC or Clang" in str(caught[0].message)


@pytest.mark.usefixtures("_missing")
def test_without_the_library_forcing_it_is_refused():
    with regard.use_backend("native"), pytest.raises(regard.RegardError, match="its kernels"):
        regard.attend(*qkv(9))
