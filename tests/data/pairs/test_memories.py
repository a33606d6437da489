import pytest

from regard import RegardError, RegardWarning
from regard.data.pairs import check_direction, read_pairs
from tests.samples import po, sides, tmx, write, xliff1, xliff2, zipped

pytestmark = pytest.mark.filterwarnings("error")

THREE = tmx({"de": "Geh.", "EN-us": "Go.", "fr-FR": "Va."}, {"en-US": "No.", "de": "Nein."})


@pytest.fixture
def read(tmp_path, either_blocks):
    return lambda content, columns=None: read_pairs([write(tmp_path / "memory", content)], columns)


def test_inline_tags_go_and_the_text_that_they_mark_stays(read):
    marked = {
        'Press <bpt i="1">&lt;b&gt;</bpt>OK<ept i="1">&lt;/b&gt;</ept>.': "Press OK.",
        "A <ph>&lt;img alt='<sub>cat</sub>'&gt;</ph> <hi>big</hi> one": "A big one",
        "One<ph>&lt;br/&gt;</ph>two<it pos='begin'>{\\i}</it>": "One two",
        "\n  a &amp; b,\n  <![CDATA[<c>]]>  d<!-- e -->\n": "a & b, <c>  d",
    }
    corpus = read(tmx(*({"en": text, "fr": "x"} for text in marked)))
    assert [pair.source for pair in corpus.pairs] == list(marked.values())


def test_the_declared_source_comes_first_wherever_it_stands(read):
    corpus = read(tmx({"en": "Go.", "fr-CA": "Va."}, {"fr-CA": "Non."}, {"en": "A"}, source="FR"))
    assert (sides(corpus), corpus.languages) == ([("Va.", "Go.")], ("fr", "en"))
    assert corpus.dropped == {"untranslated": 1, "blank source": 1}
    with pytest.raises(RegardError, match="read as fr to en"):
        check_direction(corpus, ["en", "fr"])


def test_a_memory_with_no_source_gets_a_notice(read):
    with pytest.warns(RegardWarning, match="--columns fr,en reverses"):
        assert sides(read(tmx({"en": "Go.", "fr": "Va."}, source="*all*"))) == [("Go.", "Va.")]


def test_a_third_language_is_settled_by_columns(read):
    with pytest.raises(RegardError, match=r"3 languages: en-US, de, fr-FR.*--columns en-US,de"):
        read(THREE)
    for columns in ("en,fr", "English, fr_fr", "1,3"):
        corpus = read(THREE, columns)
        assert (sides(corpus), corpus.dropped) == ([("Go.", "Va.")], {"untranslated": 1})
    assert sides(read(THREE, "de,en")) == [("Geh.", "Go."), ("Nein.", "No.")]
    for columns in ("en,es", "en,fr-CA", "en,english", "1,4"):
        with pytest.raises(RegardError, match="which has en-US, de, fr-FR"):
            read(THREE, columns)


def test_regions_are_one_language_unless_a_unit_has_both(read):
    mixed = tmx({"en": "Car", "fr-FR": "Voiture"}, {"en": "Car", "fr-CA": "Char"})
    with pytest.warns(RegardWarning, match="fr-FR and fr-CA are read as one"):
        assert len(read(mixed).pairs) == 2
    assert sides(read(mixed, "en,fr-ca")) == [("Car", "Char")]
    both = tmx({"en-GB": "Colour", "en-US": "Color"}, source="en-US")
    assert sides(read(both)) == [("Color", "Colour")]


def test_xliff_1_gives_finished_targets_and_counts_the_others(read):
    def unit(target, attributes=""):
        return f"<trans-unit {attributes}><source>Go <x id='1'/></source>{target}</trans-unit>"

    other = "<alt-trans><source>Run</source><target>Cours</target></alt-trans>"
    body = [
        unit(f"<target state='final'><g id='2'><mrk>Va</mrk></g></target>{other}<note>a</note>"),
        *map(unit, (other, "<target/>", "<target state='needs-translation'>Go</target>")),
        unit("<target state='needs-review-translation'>Va</target>"),
        f"<group translate='no'>{unit('<target>Go</target>')}</group>",
        unit("<target>Language: fr</target>", "restype='x-gettext-domain-header'"),
    ]
    corpus = read(xliff1("".join(body)))
    assert (sides(corpus), corpus.languages) == ([("Go", "Va")], ("en", "fr"))
    assert corpus.dropped == {"untranslated": 3, "fuzzy": 1, "not for translation": 1}


def test_xliff_2_gives_a_pair_for_each_segment(read):
    body = """<unit><originalData><data id="d">&lt;b&gt;</data></originalData>
      <segment><source><pc id="1">Go</pc>.</source><target>Va<ph id="2"/>.</target></segment>
      <ignorable><source> </source></ignorable>
      <segment state="final"><source>A<cp hex="0009"/>b</source><target>B</target></segment>
      <segment state="initial"><source>C</source><target>C</target></segment>
      <segment><source>D</source></segment></unit>"""
    corpus = read(xliff2(body))
    assert (sides(corpus), corpus.dropped) == ([("Go.", "Va."), ("A b", "B")], {"untranslated": 2})


def test_po_gives_translated_entries_and_counts_the_others(read):
    body = """#comment
msgctxt "verb"
msgid ""
"Say \\"go\\"\\n"
"now"
msgstr "a\u2028b\x85c"

#,fuzzy, python-format
#| msgid "Older"
msgid "Old"
msgstr "Vieux"

msgid "New"
msgstr ""

msgid "%d cat"
msgid_plural "%d cats"
msgstr[0] "%d chat"
msgstr[1] "%d chats"

#~ msgid "Gone"
#~ msgstr "Parti"
# The end.
"""
    corpus = read(po(body))
    plurals = [("%d cat", "%d chat"), ("%d cats", "%d chats")]
    assert sides(corpus) == [('Say "go" now', "a\u2028b\x85c"), *plurals]
    assert corpus.dropped == {"fuzzy": 1, "untranslated": 1, "obsolete": 1}


@pytest.mark.parametrize(
    ("rule", "forms", "chosen"),
    [("0", "a", "aa"), ("n==0 ? 0 : n==1 ? 1 : n==2 ? 2 : 3", "abcd", "bd"), ("n/0", "ab", "ab")],
)
def test_plural_forms_are_chosen_by_the_rule_of_the_header(read, rule, forms, chosen):
    written = "".join(f'msgstr[{n}] "{form}"\n' for n, form in enumerate(forms))
    corpus = read(po(f'msgid "one"\nmsgid_plural "many"\n{written}', "ar", rule))
    assert sides(corpus) == [("one", chosen[0]), ("many", chosen[1])]
    assert sum(corpus.dropped.values()) == len(set(forms) - set(chosen))


@pytest.mark.parametrize("encoding", ["KOI8-R", "windows-1251", "Shift_JIS"])
@pytest.mark.parametrize("clean", [tmx({"en": "No", "ru": "Нет"}), po('msgid "No"\nmsgstr "Нет"')])
def test_a_declared_encoding_is_used_unless_the_file_is_unicode(read, clean, encoding):
    text = clean.replace("UTF-8", encoding)
    for saved_as in (encoding, "utf-8", "utf-16"):
        assert sides(read(text.encode(saved_as))) == [("No", "Нет")]


def test_the_memories_of_an_archive_are_read_together(read):
    members = {"a.tmx": tmx({"en": "Go.", "fr": "Va."}), "b.po": po('msgid "No"\nmsgstr "Non"')}
    assert sides(read(zipped(members))) == [("Go.", "Va."), ("No", "Non")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (THREE[:-20], "not well-formed XML.*line 5"),
        (tmx({"en": "a &nbsp; b", "fr": "c"}), "not well-formed XML.*line 4"),
        ('<?xml version="1.0"?><resources/>', "<resources> and not <tmx> or <xliff>"),
        (tmx(), "no sentence pairs"),
        (tmx({"en": "Go."}), "untranslated: 1"),
        (po('msgid "a"\nmsgstr ""\n'), "untranslated: 1"),
        (po('msgid "a"\nmsgstr "cut sho'), "line 9 is not valid PO"),
        (po('msgid "a"\nmsgstr "b"\nmsgid "c"\nmsgid "d"\n'), "line 11 is not valid PO"),
    ],
)
def test_what_gives_no_sure_pairs_is_refused_with_the_cause(read, content, message):
    with pytest.raises(RegardError, match=message):
        read(content)


@pytest.mark.parametrize(
    ("name", "count", "dropped"),
    [
        ("omegat-project_save.tmx", 1523, {}),
        ("python-tutorial-classes.po", 117, {"obsolete": 4}),
        ("django-fr.po", 348 + 15, {"further plural form": 15}),
        ("validators.fr.xlf", 116, {}),
    ],
)
def test_public_memories_give_their_published_counts(shared_data, name, count, dropped):
    corpus = read_pairs([shared_data / "memories" / name])
    assert (len(corpus.pairs), corpus.dropped, corpus.languages) == (count, dropped, ("en", "fr"))


def test_each_marked_sentence_of_a_unit_is_a_pair_of_its_own(read):
    def marked(*texts):
        return " ".join(f'<mrk mtype="seg" mid="{n}">{t}</mrk>' for n, t in enumerate(texts))

    unit = (
        f"<trans-unit><source>A. B. C. D.</source><seg-source><g>{marked('A.', 'B.', 'C.', 'D.')}"
        f"</g></seg-source><target>{marked('Un.', '', 'Trois.', 'Quatre.')}</target>"
        '<seg-defs><seg id="2" conf="Draft"/><seg id="3" conf="Translated"/></seg-defs>'
        f"</trans-unit><trans-unit><source>E. F.</source><seg-source>{marked('E.', 'F.')}"
        "</seg-source><target>Cinq et six.</target></trans-unit>"
    )
    corpus = read(xliff1(unit))
    assert sides(corpus) == [("A.", "Un."), ("D.", "Quatre."), ("E. F.", "Cinq et six.")]
    assert corpus.dropped == {"untranslated": 1, "fuzzy": 1}


def test_a_code_for_a_tab_or_a_break_parts_words_and_no_other_does(read):
    codes = ["\\tab ", "&lt;w:br/&gt;", "&amp;nbsp;", '&lt;mq:ch val="\\n"/&gt;', "&lt;table&gt;"]
    corpus = read(tmx(*({"en": f"a<ph>{code}</ph>b", "fr": "c"} for code in codes)))
    assert [pair.source for pair in corpus.pairs] == ["a b"] * 4 + ["ab"]
    unit = '<trans-unit><source>a<x ctype="x-br"/>b</source><target>c<x/>d</target></trans-unit>'
    assert sides(read(xliff1(unit))) == [("a b", "cd")]
    unit = (
        '<unit><originalData><data id="d">&lt;br/&gt;</data></originalData><segment><source>a'
        '<ph dataRef="d"/>b</source><target>c<ph equiv="LINE_BREAK"/>d</target></segment></unit>'
    )
    assert sides(read(xliff2(unit))) == [("a b", "c d")]


def test_references_to_control_codes_do_not_spoil_a_memory(read):
    memory = tmx({"en": "e&#x1E;mail&#11;hy&#x1F;phen &#233;&#x20;&amp;#x1E;", "fr": "x"})
    assert sides(read(memory)) == [("e-mail hyphen é &#x1E;", "x")]


@pytest.mark.parametrize("name", ["{}.po", "{}/app.po", "locale/{}/LC_MESSAGES/app.po"])
def test_a_catalogue_with_no_language_takes_it_from_its_place(read, name):
    words = {"fr": "chat", "pt_BR": "gato"}
    files = {name.format(k): po(f'msgid "cat"\nmsgstr "{v}"\n', "") for k, v in words.items()}
    packed = zipped(files | {"app.mo": b"\xde\x12\x04\x95"})
    with pytest.raises(RegardError, match="3 languages: en, fr, pt-BR"):
        read(packed)
    assert sides(read(packed, "en,pt")) == [("cat", "gato")]
