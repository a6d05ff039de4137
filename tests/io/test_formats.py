import gzip
import subprocess
import sys

import pandas as pd
import pytest

import recmem_bayes as rb

SAVED = {
    "plain": lambda text: text,
    "semicolons": lambda text: text.replace(",", ";"),
    "tabs": lambda text: text.replace(",", "\t"),
    "bars": lambda text: text.replace(",", "|"),
    "spaces": lambda text: text.replace(",", " "),
    "aligned": lambda text: " " + text.replace(",", "   ").replace("\n", "  \n "),
    "stray spaces": lambda text: text.replace(",", " , "),
    "windows": lambda text: text.replace("\n", "\r\n").encode("cp1252"),
    "old mac": lambda text: text.replace("\n", "\r"),
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.replace(",", "\t").encode("utf-16"),
    "decomposed once": lambda text: text.replace("ë", "e\u0308", 1),
    "wide digits": lambda text: text.replace("\n7,", "\n７,", 1),
    "capitals": lambda text: text.replace("old", "OLD", 50).replace("id,stimulus", "ID,Stimulus"),
    "synonyms": lambda text: text.replace("old", "target").replace("new", "lure").replace("id", "Subject"),
    "title": lambda text: 'Exp. 1; "final", or not\nSaved on: Monday\n\n' + text,
    "empty rows": lambda text: text.replace("\n", "\n\n,,\n", 5) + "\n\n",
    "trailing commas": lambda text: text.replace("\n", ",\n").replace(",\n", "\n", 1),
    "decimals": lambda text: text.replace("\n", ".0\n").replace("rating.0", "rating"),
    "header again": lambda text: text.replace("\n7,", "\nid,stimulus,rating\n7,", 1),
    "footer": lambda text: text + "# end of export\nTotal,,600\n",
    "row names": lambda text: text.rstrip().replace("\n", "\nr,"),
}


@pytest.mark.parametrize("way", SAVED)
def test_text_as_people_save_it(way, trials, expected, read_text):
    data = read_text(SAVED[way](trials.to_csv(index=False, lineterminator="\n")))
    assert data.ids == ("007", "7", "Zoë")
    assert data.counts.tolist() == expected


def test_compressed_and_named_encoding(trials, expected, read_text):
    text = trials.to_csv(index=False).replace("Zoë", "Зоя")
    data = read_text(gzip.compress(text.encode("cp1251")), "log.txt.gz", encoding="cp1251")
    assert (data.ids[2], data.counts.tolist()) == ("Зоя", expected)


def test_workbook_finds_its_sheet_or_asks(trials, expected, tmp_path):
    path = tmp_path / "book.xlsx"
    with pd.ExcelWriter(path, engine="xlsxwriter") as book:
        pd.DataFrame({"notes": ["ran in May"]}).to_excel(book, sheet_name="notes", index=False)
        trials.to_excel(book, sheet_name="test", index=False, startrow=2, startcol=1)
    data = rb.read(path)
    assert (data.ids[:2], data.counts.tolist()) == (("007", "7"), expected)
    with pd.ExcelWriter(path, engine="xlsxwriter") as book:
        trials[:200].to_excel(book, sheet_name="a", index=False)
        trials[200:].replace({"rating": {6: "six"}}).to_excel(book, sheet_name="b", index=False)
    assert rb.read(path, sheet="a").counts.tolist() == expected[:1]
    with pytest.raises(rb.RecmemError, match=r"several tables: a, b.*--sheet"):
        rb.read(path)
    with pytest.raises(rb.RecmemError, match=r"sheet 'b', row \d+, column 'rating': 'six'"):
        rb.read(path, sheet="b")


def test_spss_labels_name_codes_but_not_ratings(trials, expected, tmp_path):
    import pyreadstat

    coded = trials.assign(stimulus=(trials.stimulus == "old") + 1.0)
    labels = {"stimulus": {1: "new", 2: "old"}, "rating": dict(enumerate("fedcba", 1))}
    pyreadstat.write_sav(coded, str(tmp_path / "a.sav"), variable_value_labels=labels)
    assert rb.read(tmp_path / "a.sav").counts.tolist() == expected


def test_r_files(trials, expected, tmp_path):
    rdata = pytest.importorskip("rdata", "1.0", reason="Earlier versions cannot write files.")
    frame = trials.astype({"id": object, "stimulus": object, "rating": "int32"})
    rdata.write_rds(tmp_path / "a.rds", frame)
    rdata.write_rda(tmp_path / "a.RData", {"title": "x", "log": frame})
    for name in ("a.rds", "a.RData"):
        assert rb.read(tmp_path / name).counts.tolist() == expected


def test_frames_of_any_types(trials, expected):
    typed = trials.astype({"stimulus": "category", "rating": "Float64"})
    assert rb.read(typed.set_index("id")).counts.tolist() == expected
    flagged = trials.assign(is_old=trials.stimulus == "old").drop(columns="stimulus")
    assert rb.read(flagged).counts.tolist() == expected


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", b"", "is empty"),
        ("a.csv", b"\n \n", "is empty"),
        ("a.csv", b"id,stimulus,rating\n", "no rows of data"),
        ("a.csv", b",,\n,,\n", "no rows of data"),
        ("a.csv", b"PK\x03\x04\0\0\x81", "not text"),
        ("a.csv.gz", b"id,stimulus", "Cannot read"),
        ("a.xlsx", b"id,stimulus", "not a sound .xlsx file"),
        ("a.sav", b"id,stimulus", "not a sound .sav file"),
        ("a.rds", b"id,stimulus", "not a sound .rds file"),
        ("a.csv", b"x\n\nid,stimulus,rating\n1,old,1\n1,new,2,5\n", "line 5: there are more values"),
        ("a.csv", b"id,stimulus,rating\n" + b"1,old,1\n" * 150 + b"1,new,2,5\n", "line 152: there are more"),
        ("a.csv", b'id,stimulus,rating\n1,old,1\n1,"new\n1,old,2\n', "line 3: a quotation mark"),
        ("a.csv", b"a,b\n1,2\n", "columns a, b, none says whether.*--stimulus"),
    ],
)
def test_unusable_files(name, content, message, read_text):
    with pytest.raises(rb.RecmemError, match=message) as error:
        read_text(content, name)
    assert name in str(error.value)


@pytest.mark.parametrize("name", ["none.csv", "none.xlsx", "none.sav"])
def test_missing_file(name, tmp_path):
    with pytest.raises(rb.RecmemError, match=r"Cannot read .*No such file"):
        rb.read(tmp_path / name)


def test_only_what_is_needed_is_imported(trials, tmp_path):
    trials.to_csv(tmp_path / "a.csv")
    script = """
import sys, recmem_bayes as rb
rb.ReadOptions()
assert not {"numpy", "pandas"} & set(sys.modules)
rb.read(sys.argv[1])
assert not {"sympy", "scipy", "pyreadstat", "rdata", "python_calamine"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script, tmp_path / "a.csv"], check=True)
