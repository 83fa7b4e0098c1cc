"""`cardiomine mine itemsets|rules|sequences|star`: worked examples, public files and refusals."""

import subprocess
import sys
from pathlib import Path

import click
import pytest

from config.commands.mine import mine
from core.errors import Cancelled, UserError
from mining.algorithms.control import Control
from mining.algorithms.frequent.baskets import Baskets
from mining.algorithms.frequent.itemsets import mine_itemsets
from mining.algorithms.frequent.sequences import Sequences, mine_sequences

FILES = {
    "baskets": "1 2 3\n1 2\n1 2 4\n1 3\n3 4\n",
    "taxonomy": "3,9\n4,9\n",
    "visits": "1 -1 2 3 -1 -2\n1 -1 3 -1 2 3 -1 -2\n2 -1 1 -1 2 -1 -2\n",
    "facts": "patient,ldl\np1,high\np1,high\np2,high\np2,normal\np3,normal\n",
    "patients": "patient,sex,chd\np1,M,yes\np2,F,no\np3,M,no\n",
}
STAR = "star facts --dimension patient=patients"
RULES = "rules baskets --min-support 2 --min-confidence 0.6"
EXAMPLES = {
    "itemsets baskets --min-support 2": "1 #SUP: 4|1 2 #SUP: 3|1 3 #SUP: 2|2 #SUP: 3|3 #SUP: 3|4 #SUP: 2",
    "itemsets baskets --min-support 2 --closed": "1 #SUP: 4|1 2 #SUP: 3|1 3 #SUP: 2|3 #SUP: 3|4 #SUP: 2",
    "itemsets baskets --min-support 40% --maximal": "1 2 #SUP: 3|1 3 #SUP: 2|4 #SUP: 2",
    "itemsets baskets --min-support 999999999999999999": "",
    RULES: "1 ==> 2 #SUP: 3 #CONF: 0.75 #LIFT: 1.25|2 ==> 1 #SUP: 3 #CONF: 1.0 #LIFT: 1.25"
    "|3 ==> 1 #SUP: 2 #CONF: 0.666667 #LIFT: 0.833333",
    f"{RULES} --min-lift 1.25 --consequent 1": "2 ==> 1 #SUP: 3 #CONF: 1.0 #LIFT: 1.25",
    "rules baskets --min-support 3 --min-confidence 0.75 --taxonomy taxonomy": (
        "1 ==> 2 #SUP: 3 #CONF: 0.75 #LIFT: 1.25|1 ==> 9 #SUP: 3 #CONF: 0.75 #LIFT: 0.9375"
        "|2 ==> 1 #SUP: 3 #CONF: 1.0 #LIFT: 1.25|9 ==> 1 #SUP: 3 #CONF: 0.75 #LIFT: 0.9375"
    ),
    "sequences visits --min-support 2": "1 -1 #SUP: 3|1 -1 2 -1 #SUP: 3|1 -1 2 3 -1 #SUP: 2|1 -1 3 -1 #SUP: 2"
    "|2 -1 #SUP: 3|2 3 -1 #SUP: 2|3 -1 #SUP: 2",
    "sequences visits --min-support 2 --min-confidence 0.6": "1 -1 ==> 2 -1 #SUP: 3 #CONF: 1.0"
    "|1 -1 ==> 2 3 -1 #SUP: 2 #CONF: 0.666667|1 -1 ==> 3 -1 #SUP: 2 #CONF: 0.666667",
    "sequences visits --min-support 2 --min-confidence 0 --max-gap 1": "1 -1 ==> 2 -1 #SUP: 2 #CONF: 0.666667"
    "|1 -1 ==> 3 -1 #SUP: 2 #CONF: 0.666667",
    f"{STAR} --min-support 3": "chd=no #SUP: 3|ldl=high #SUP: 3|sex=M #SUP: 3",
    f"{STAR} --min-support 2 --count-by patient": "chd=no #SUP: 2|chd=no & ldl=normal #SUP: 2"
    "|ldl=high #SUP: 2|ldl=normal #SUP: 2|sex=M #SUP: 2",
    f"{STAR} --min-support 60% --group chd --baseline no": "ldl=high #SUP: 2 #GROUP: yes"
    "|ldl=high & sex=M #SUP: 2 #GROUP: yes|ldl=normal #SUP: 2 #GROUP: no|sex=F #SUP: 2 #GROUP: no"
    "|sex=M #SUP: 2 #GROUP: yes",
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(**FILES)


def write(**files):
    for name, text in files.items():
        Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())


def run(command):
    mine([*command.split(), "-o", "out"], standalone_mode=False)
    return sorted(Path("out").read_text().splitlines())


@pytest.mark.parametrize("command", EXAMPLES)
def test_worked_example(command):
    assert run(command) == sorted(filter(None, EXAMPLES[command].split("|")))


@pytest.mark.parametrize("command", [RULES, "sequences visits --min-support 2"])
def test_compiled_code_runs_from_the_cache_in_another_process(command):
    expected = run(command)
    subprocess.run([sys.executable, "-m", "config", "mine", *command.split(), "-o", "again"], check=True)
    assert sorted(Path("again").read_text().splitlines()) == expected


@pytest.mark.parametrize("command", [RULES, "sequences visits --min-support 1", f"{STAR} --min-support 1%"])
def test_files_with_no_records_give_no_patterns(command):
    write(baskets="", visits="# nothing\n", facts="patient,ldl")
    assert run(command) == []


@pytest.mark.parametrize(
    "facts",
    [
        "\ufeff" + FILES["facts"].replace("\n", "\r\n\r\n"),
        "Lipid panels\n\n" + FILES["facts"].replace(",", ";"),
        FILES["facts"].replace("high", '"high"').replace("\n", ",\n"),
    ],
)
def test_a_table_may_be_saved_in_other_ways(facts):
    expected = run(f"{STAR} --min-support 1")
    write(facts=facts)
    assert run(f"{STAR} --min-support 1") == expected


@pytest.mark.parametrize("name", ["baskets", "taxonomy", "patients"])
def test_no_input_file_is_overwritten(name):
    command = f"{STAR} --min-support 1" if name == "patients" else f"{RULES} --taxonomy taxonomy"
    with pytest.raises(click.BadParameter, match="an input file"):
        mine([*command.split(), "-o", name], standalone_mode=False)
    assert Path(name).read_text() == FILES[name]


def test_timestamps_measure_the_gap_and_items_take_their_names():
    write(visits="@ITEM=4=chest pain\n@ITEM=-1=|\n<0> 4 -1 <9> 6 -1 -2\n<3> 4 -1 <4> 5 -1 <5> 6 -1 -2\n")
    assert "chest pain -1 6 -1 #SUP: 2" in run("sequences visits --min-support 2 --max-gap 9")
    assert run("sequences visits --min-support 2 --max-gap 8") == ["6 -1 #SUP: 2", "chest pain -1 #SUP: 2"]
    write(baskets="@ITEM=1=statin\n1 2\n1\n")
    assert run("itemsets baskets --min-support 2") == ["statin #SUP: 2"]


@pytest.mark.parametrize(
    ("line", "cause"),
    [("<0> 4 -1 6 -1 -2", "only some"), ("4 -1 -2", "only some"), ("<5> 4 -1 <5> 6 -1 -2", "must rise")],
)
def test_timestamps_that_are_missing_or_do_not_rise_are_refused(line, cause):
    write(visits=f"<1> 4 -1 -2\n{line}\n")
    with pytest.raises(UserError, match=f"line 2: .*{cause}"):
        run("sequences visits --min-support 1")


def test_values_are_text_and_a_fact_without_a_key_still_counts():
    write(facts="patient,ldl\n007,NA\n7, NA\n,NA\n,\n", patients="patient,sex\n7,M\n007,F\n8,F\n")
    assert run(f"{STAR} --min-support 26%") == ["ldl=NA #SUP: 2"]


@pytest.mark.parametrize(("both", "expected"), [(55, True), (54, False)])
def test_a_percentage_is_exact_at_its_boundary(both, expected):
    rows = [(1, 2)] * both + [(1, 3)] * (100 - both)
    write(
        baskets="".join(f"{a} {b}\n" for a, b in rows),
        visits="".join(f"{a} -1 {b} -1 -2\n" for a, b in rows),
        facts="a,b\n" + "".join(f"{a},{b}\n" for a, b in rows),
    )
    assert ("1 2 #SUP: 55" in run("itemsets baskets --min-support 55%")) == expected
    assert ("a=1 & b=2 #SUP: 55" in run("star facts --min-support 55%")) == expected
    for command in ("rules baskets", "sequences visits"):
        assert (
            any(line[0] == "1" for line in run(f"{command} --min-support 1 --min-confidence 0.55"))
            == expected
        )


@pytest.mark.parametrize(
    ("command", "files", "message"),
    [
        ("itemsets baskets", {"baskets": "1 2\n\n1 x\n"}, "baskets, line 3: 'x'"),
        ("itemsets baskets", {"baskets": "1\n-4\n"}, "baskets, line 2: -4 is not an item"),
        ("itemsets baskets --closed --maximal", {}, "not both"),
        (f"{RULES} --taxonomy taxonomy", {"taxonomy": "1,5\n7,8\n5,6\n6,1\n"}, "line 4: .* its own ancestor"),
        (f"{RULES} --taxonomy taxonomy", {"taxonomy": "1,1\n"}, r"line 1: .*\(1 > 1\)"),
        (f"{RULES} --taxonomy taxonomy", {"taxonomy": "# note\n"}, "taxonomy, line 1: .* not a pair"),
        (f"{RULES} --consequent 8", {}, "8 is in no transaction"),
        (f"{RULES} --taxonomy taxonomy --consequent 3 --consequent 9", {}, "its own ancestor"),
        ("sequences visits", {"visits": "1 -1 -2\n1 -1\n"}, "line 2: the sequence is not closed"),
        ("sequences visits", {"visits": "1 -2\n"}, "line 1: the last itemset is not closed"),
        ("sequences visits", {"visits": "1 -1 -1 -2\n"}, "line 1: an itemset is empty"),
        ("sequences visits", {"visits": "1 -1 -2 1 -1 -2\n"}, "line 1: something follows -2"),
        (
            STAR,
            {"facts": "patient,ldl\np1,a\n\np9,b\n"},
            "facts, line 4: the patient 'p9' is not in patients",
        ),
        (STAR, {"facts": "patient,ldl\np1,a,b\n"}, "facts, line 2: it has 3 cells"),
        (STAR, {"facts": "patient,ldl\np1,a & b\n"}, "facts, line 2: the item 'ldl=a & b'"),
        (STAR, {"facts": 'patient,ldl\np1,"a\nb"\n'}, "facts, line 2: .* line break"),
        (STAR, {"facts": 'patient,ldl\np1,"a\np2,b\n'}, "facts, line 2: .* line break"),
        (STAR, {"facts": "patient,a=b\n"}, "facts, line 1: .* holds '='"),
        (STAR, {"facts": "patient,sex\n"}, "patients, line 1: facts has a column 'sex' too"),
        (STAR, {"facts": "patient,ldl,ldl\n"}, "line 1: the column 'ldl' is there twice"),
        (STAR, {"facts": "id,ldl\n"}, "facts, line 1: expected a header that names 'patient'"),
        (STAR, {"facts": "patient,ldl\np1,µ\n".encode("cp1252")}, "facts, line 2: this is not UTF-8"),
        (STAR, {"patients": "patient,sex\np1,M\np1,F\n"}, "patients, line 3: the key 'p1' is repeated"),
        (STAR, {"patients": "patient,sex\n,M\n"}, "patients, line 2: the key 'patient' is empty"),
        (f"{STAR} --count-by patient", {"facts": "patient,ldl\n,a\n"}, "facts, line 2: the patient is empty"),
        (f"{STAR} --count-by ldl", {}, "--count-by: 'ldl' is not a key"),
        (f"{STAR} --group chd", {}, "--group and --baseline together"),
        (f"{STAR} --group patient --baseline p1", {}, "--group: no table"),
        (f"{STAR} --group chd --baseline maybe", {}, "The groups are: 'no', 'yes'"),
        (
            "itemsets baskets --max-patterns 100000",
            {"baskets": (" ".join(map(str, range(40))) + "\n") * 200},
            "limit of 100,000 patterns.* Raise the threshold",
        ),
    ],
)
def test_a_refusal_names_its_cause_and_writes_nothing(command, files, message):
    write(**files)
    with pytest.raises((UserError, click.UsageError), match=message):
        run(f"{command} --min-support 2")
    assert sorted(path.name for path in Path().iterdir()) == sorted(FILES)


def test_forty_shared_findings_make_one_closed_and_one_maximal_set():
    findings = " ".join(map(str, range(40)))
    write(baskets=f"{findings}\n" * 200)
    assert run("itemsets baskets --min-support 1% --closed") == [f"{findings} #SUP: 200"]
    write(
        baskets="".join(
            " ".join(str(item) for item in range(40) if item != row % 50) + "\n" for row in range(200)
        )
    )
    assert run("itemsets baskets --min-support 1% --maximal") == [f"{findings} #SUP: 40"]


@pytest.mark.parametrize(
    ("miner", "data"),
    [(mine_itemsets, Baskets.of([range(60)])), (mine_sequences, Sequences.of([[range(60)]]))],
)
def test_an_endless_search_can_be_cancelled(miner, data):
    batches = []
    with pytest.raises(Cancelled):
        miner(
            data, 1, lambda batch: batches.append(len(batch)), Control(limit=2**62, stop=lambda: any(batches))
        )


@pytest.mark.parametrize(
    ("command", "name", "count"),
    [
        ("itemsets --min-support 5", "retail.itemsets.txt", 1_506_775),
        ("sequences --min-support 37", "sign.sequences.txt", 944_486),
        ("sequences --min-support 1%", "leviathan.sequences.txt", 167_189),
    ],
)
def test_public_files_give_the_known_counts(public_data, command, name, count):
    mine([*command.split(), str(public_data / "mining" / name), "-o", "out"], standalone_mode=False)
    assert Path("out").read_bytes().count(b"\n") == count


def test_what_tells_hepatitis_b_from_c(public_data):
    for name in ("rel12", "indis", "dispat"):
        Path(name).write_bytes((public_data / "hepatitis" / f"{name}.csv").read_bytes())
    found = run(
        "star rel12 --dimension in_id=indis --dimension m_id=dispat --count-by m_id "
        "--group Type --baseline 0 --min-support 50% --max-size 2"
    )
    assert len(found) == 75
    assert {"che=5 #SUP: 137 #GROUP: 0", "ztt=5 #SUP: 206 #GROUP: 1"} < set(found)
