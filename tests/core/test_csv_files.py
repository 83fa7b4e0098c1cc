import pytest

from core.csv_files import UnreadableFile, csv_text, decode, encoding_of, read_lines, read_rows

TEXT = "Name,Town\r\nZoë Müller,Besançon\r\nRené Lefèvre,Orléans\r\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
def test_bytes_and_files_read_alike_in_each_encoding(tmp_path, encoding):
    file = tmp_path / "people.csv"
    file.write_bytes(TEXT.encode(encoding))
    assert decode(file.read_bytes()) == "".join(read_lines(file, encoding_of(file))) == TEXT


def test_what_is_written_reads_back_as_it_was():
    cells = ["=1+1", "'=1", "-3", "two\nlines"]
    assert list(read_rows(csv_text([cells]))) == [(1, cells)]


@pytest.mark.parametrize(("by_line", "row"), [(False, 2), (True, 3)])
def test_a_stray_quote_is_placed_by_row_or_by_line(by_line, row):
    with pytest.raises(UnreadableFile, match="quoted cell") as refusal:
        list(read_rows('a,"b\nc"\n"d"e,f\n', by_line=by_line))
    assert refusal.value.row == row


def test_verbatim_cells_keep_spaces_and_guards():
    assert list(read_rows("'=1, b", verbatim=True)) == [(1, ["'=1", " b"])]
