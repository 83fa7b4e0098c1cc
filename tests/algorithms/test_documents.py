import pytest
from click.testing import CliRunner

from config.cli import cardiomine
from core.errors import UserError
from mining.algorithms.documents import limits
from mining.algorithms.documents.formats import read_ontology, read_outline

OBO = """format-version: 1.2
import: other.obo

[Term]
id: X:1
name: disease
[Term]
id: X:2
name: heart disease ! a comment
is_a: X:1 ! disease

[Term]
id: X:3
name: infarction
def: "Death of \\"muscle\\"." [PMID:1]
synonym: "heart attack" EXACT []
xref: ICD10CM:I21
xref: MESH:D1
is_a: X:1
is_a: X:2 {source="a"}
is_a: ELSEWHERE:9

[Term]
id: X:4
is_obsolete: true

[Typedef]
id: part_of
"""
OWL = """<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"
  xmlns:owl="http://www.w3.org/2002/07/owl#" xmlns:rdfs="http://www.w3.org/2000/01/rdf-schema#">
<owl:Ontology rdf:about=""><owl:imports rdf:resource="other.owl"/></owl:Ontology>
<owl:Class rdf:ID="A"><rdfs:label xml:lang="de">Krankheit</rdfs:label>
  <rdfs:label xml:lang="en">disease</rdfs:label></owl:Class>
<owl:Class rdf:about="#B"><rdfs:subClassOf><owl:Class rdf:about="#A"/></rdfs:subClassOf>
  <rdfs:label>heart disease</rdfs:label><rdfs:subClassOf><owl:Restriction/></rdfs:subClassOf></owl:Class>
<rdf:Description rdf:about="#C"><rdf:type rdf:resource="http://www.w3.org/2002/07/owl#Class"/>
  <rdfs:label>infarction</rdfs:label><rdfs:subClassOf rdf:resource="#A"/></rdf:Description>
<rdf:Description rdf:about="#C"><rdfs:subClassOf rdf:resource="#B"/></rdf:Description>
</rdf:RDF>"""
CHAIN = [(0, "Thing"), (1, "disease"), (2, "heart disease"), (3, "infarction")]


def outline(text, file_format):
    return list(read_outline(text.encode(), "in", file_format))


@pytest.mark.parametrize(
    ("text", "file_format"), [(OBO, "obo"), ("\ufeff" + OBO.replace("\n", "\r\n"), "obo"), (OWL, "owl")]
)
def test_a_term_with_two_parents_stands_once_under_the_more_specific(text, file_format):
    assert outline(text, file_format) == CHAIN


def test_a_term_keeps_its_description():
    ontology = read_ontology(OBO.encode(), "in.obo")
    term = ontology.terms["X:3"]
    assert (term.definition, term.synonyms, term.icd10_codes) == (
        'Death of "muscle".',
        ["heart attack"],
        ["I21"],
    )
    assert (term.parents, ontology.obsolete) == (["X:2", "X:1"], 1)


def test_xml_gives_elements_attributes_and_short_values():
    text = f'<a xmlns="urn:x"><b k="v"> two\nwords </b><c>{"long " * 30}</c></a>'
    assert outline(text, "xml") == [(0, "a"), (1, "b"), (2, "@k"), (3, "v"), (2, "two words"), (1, "c")]


@pytest.mark.parametrize("file_format", ["xml", "owl"])
@pytest.mark.parametrize("entity", ['"text"', 'SYSTEM "{}"'])
def test_entities_are_never_resolved(tmp_path, file_format, entity):
    (private := tmp_path / "private.txt").write_text("private")
    with pytest.raises(UserError, match="declares XML entities"):
        outline(f"<!DOCTYPE a [<!ENTITY e {entity.format(private.as_uri())}>]><a>&e;</a>", file_format)


def test_an_external_definition_is_not_read(tmp_path):
    (definition := tmp_path / "a.dtd").write_text('<!ATTLIST a from CDATA "the definition">')
    assert outline(f'<!DOCTYPE a SYSTEM "{definition.as_uri()}"><a/>', "xml") == [(0, "a")]


@pytest.mark.parametrize(
    ("text", "file_format", "problem"),
    [
        (OBO.replace("name: disease", "is_a: X:3"), "obo", r"cycle: X:\d is a X:\d is a"),
        (OBO.replace("name: disease", "disease"), "obo", "line 6: expected"),
        (OBO.replace("id: X:1\n", ""), "obo", "line 5: .* its id"),
        ("", "obo", "no terms"),
        ("<a/>", "owl", "no terms"),
        ("<a>\n<b></a>", "xml", "line 2, .*mismatched tag"),
        ("", "xml", "line 1"),
        ('<?xml version="1.0" encoding="nonesuch"?><a/>', "xml", "encoding"),
        ("<a>" * 1001, "xml", "1,000 deep"),
        ("".join(f"[Term]\nid: {n}\nis_a: {n - 1}\n" for n in range(1001)), "obo", "1,000 levels"),
    ],
    ids=lambda value: value[:12],
)
def test_a_faulty_document_is_refused_with_the_cause(text, file_format, problem):
    with pytest.raises(UserError, match=problem):
        outline(text, file_format)


def test_a_document_beyond_the_size_limit_is_refused(monkeypatch):
    monkeypatch.setattr(limits, "MAX_MEGABYTES", 1)
    with pytest.raises(UserError, match="larger than 1 MB"):
        outline(" " * 2**20 + "<a/>", "xml")


def test_records_of_one_document_are_mined_as_trees(tmp_path):
    (source := tmp_path / "cases.xml").write_text(
        "<all><case><sex>f</sex><ecg/></case><case><ecg/><sex>m</sex></case></all>"
    )
    options = ["--min-support=2", "--split-level=1", "--unordered", "--closed", "-o", str(tmp_path / "out")]
    assert CliRunner().invoke(cardiomine, ["mine", "trees", str(source), *options]).exit_code == 0
    assert (tmp_path / "out").read_text() == '"case" "ecg" -1 "sex" #SUP: 2\n'


def test_the_disease_ontology_reads_in_both_formats(public_data):
    whole, slim = (
        read_ontology((public_data / "ontology" / name).read_bytes(), name)
        for name in ("doid-2016-09-01.obo", "DO_RAD_slim.owl")
    )
    assert (len(whole.terms), whole.obsolete, len(slim.terms)) == (9344 - 2373, 2373, 81)
    assert whole.terms["DOID:5844"].icd10_codes == ["I21", "I22"]
    assert slim.terms["DOID:0050700"].parents == whole.terms["DOID:0050700"].parents == ["DOID:114"]
