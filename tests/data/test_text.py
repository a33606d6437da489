import codecs
import gzip
import io
import os
import subprocess
import sys
import unicodedata

import pytest

from regard.data.text import read_lines
from regard.errors import RegardError, RegardWarning

pytestmark = [pytest.mark.filterwarnings("error"), pytest.mark.usefixtures("either_blocks")]

LINES = ["Où est le café ?", "", "«\u00a0L’été\u00a0» coûte 3 €, mon cœur."]
TEXT = "\n".join(LINES) + "\n"


@pytest.fixture
def read(tmp_path):
    def read(data):
        (tmp_path / "text.fr").write_bytes(data)
        return read_lines(tmp_path / "text.fr")

    return read


@pytest.mark.pitfall("T1")
def test_blank_lines_are_kept(read):
    assert read(b"a\n\n  \nb") == ["a", "", "  ", "b"]
    assert read(b"\n") == [""]
    assert read(b"") == []


@pytest.mark.pitfall("T4")
def test_false_line_breaks_do_not_end_a_line(read):
    line = "a\u2028b\u0085c\rd\x0ce"
    assert read(f"{line}\nf\r\n".encode()) == [line, "f"]


@pytest.mark.pitfall("T4")
def test_cr_ends_lines_in_a_file_with_no_lf(read):
    assert read(b"a\r\rb\r") == ["a", "", "b"]


@pytest.mark.pitfall("T5", "T6")
@pytest.mark.parametrize("mark", ["", "\ufeff"], ids=["bare", "marked"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_unicode_encodings_with_crlf_read_like_plain_utf8(read, encoding, mark):
    assert read((mark + TEXT.replace("\n", "\r\n")).encode(encoding)) == LINES


@pytest.mark.pitfall("T5")
@pytest.mark.parametrize("either_blocks", ["whole"], indirect=True)
def test_the_locale_changes_nothing():
    code = "from regard.data.text import read_lines; print(ascii(read_lines('-')))"
    env = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    data = codecs.BOM_UTF8 + TEXT.replace("\n", "\r\n").encode()
    out = subprocess.check_output([sys.executable, "-c", code], input=data, env=env)
    assert out.decode().strip() == ascii(LINES)


@pytest.mark.pitfall("T6")
def test_windows_1252_is_read_with_a_notice(read):
    """The end of « L'été » happens to be valid UTF-8."""
    with pytest.warns(RegardWarning, match=r"text\.fr.*Windows-1252"):
        assert read(TEXT.encode("cp1252")) == LINES


@pytest.mark.pitfall("T6")
@pytest.mark.parametrize(
    ("data", "line"),
    [
        pytest.param("é\nb\n".encode() + b"caf\xe9\n", 3, id="broken byte"),
        pytest.param(b"a\nb\nc\xffd\n", 3, id="broken byte in ASCII"),
        pytest.param(codecs.BOM_UTF8 + b"a\nb\ncaf\xe9\n", 3, id="broken byte after a mark"),
        pytest.param("é\n".encode() + TEXT.encode("cp1252"), 2, id="two encodings"),
        pytest.param("a\nb".encode("utf-16")[:-1], 2, id="cut UTF-16"),
        pytest.param("Привет\n".encode("cp1251"), 1, id="other alphabet"),
        pytest.param(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", 1, id="image"),
        pytest.param(b"a\n" + bytes(64), 2, id="zeros"),
    ],
)
def test_what_is_not_text_is_refused_by_file_and_line(read, data, line):
    with pytest.raises(RegardError, match=rf"text\.fr, line {line}:"):
        read(data)


def test_separate_accents_are_composed(read):
    assert read(unicodedata.normalize("NFD", TEXT).encode()) == LINES


def test_joined_files_lose_every_byte_order_mark(read):
    assert read(TEXT.encode("utf-8-sig") * 2) == LINES * 2


def test_a_dash_is_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(TEXT.encode()))))
    assert read_lines("-") == LINES


def test_one_lf_among_many_crs_gets_a_notice(read):
    with pytest.warns(RegardWarning, match="20 CRs and only 1 LF"):
        assert read(b"a\r" * 20 + b"a\n") == ["a\r" * 20 + "a"]


@pytest.mark.parametrize(
    ("data", "fix"),
    [(b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"), (b"{\\rtf1 a}", "plain")],
)
def test_what_only_looks_like_text_is_named(read, data, fix):
    with pytest.raises(RegardError, match=fix):
        read(data)
