import csv
import io
import zipfile
from pathlib import Path
from xml.sax.saxutils import escape

import pytest
from hypothesis import given
from hypothesis import strategies as st

from audiofew.annotations.clips import read_clip_table
from audiofew.annotations.reading import read_events
from audiofew.errors import InputError

RAVEN = "Selection\tView\tChannel\tBegin Time (s)\tEnd Time (s)\tLow Freq (Hz)\tHigh Freq (Hz)\t"
EXPECTED = [(1.5, 2.25, "owl"), (90, 90.002, "fox")]


def read_text(text, name="table.txt", encoding="utf-8", **options):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(text.encode(encoding))
    return read_events(name, **options)


def read_intervals(text, **options):
    return [event[1:4] for event in read_text(text, **options)]


def write_workbook(path, *sheets):
    """Write the smallest valid xlsx file. A sheet is a list of rows."""
    namespace = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"

    def format_cell(value):
        if isinstance(value, str):
            return f'<c t="inlineStr"><is><t>{escape(value)}</t></is></c>'
        return f"<c><v>{value}</v></c>"

    indices = range(1, len(sheets) + 1)
    entries = "".join(f'<sheet name="S{i}" sheetId="{i}" r:id="r{i}"/>' for i in indices)
    links = "".join(
        f'<Relationship Id="r{i}" Type="{namespace}/worksheet" Target="worksheets/{i}.xml"/>'
        for i in indices
    )
    root = f'<Relationship Id="r" Type="{namespace}/officeDocument" Target="xl/workbook.xml"/>'
    workbook = f'<workbook xmlns:r="{namespace}"><sheets>{entries}</sheets></workbook>'
    with zipfile.ZipFile(path, "w") as file:
        file.writestr("_rels/.rels", f"<Relationships>{root}</Relationships>")
        file.writestr("xl/workbook.xml", workbook)
        file.writestr("xl/_rels/workbook.xml.rels", f"<Relationships>{links}</Relationships>")
        for index, rows in zip(indices, sheets, strict=True):
            data = "".join(f"<row>{''.join(map(format_cell, row))}</row>" for row in rows)
            content = f"<worksheet><sheetData>{data}</sheetData></worksheet>"
            file.writestr(f"xl/worksheets/{index}.xml", content)


@pytest.mark.parametrize(
    "text",
    [
        "id,onset_s,offset_s,label\n1,1.5,2.25,owl\n2,90,90.002,fox",
        ",name,start_seconds,stop_seconds\n0,owl,1.5,2.25\n1,fox,90,90.002",
        "label,onset_sample,offset_sample,onset_s,offset_s\nowl,3,4,1.5,2.25\nfox,5,6,90,90.002",
        'Start (ms),End [ms],Species\n"1,500",2250,owl\n90000,90002,fox',
        "start_min;duration_ms;class\n0,025;750;owl\n1,5;2;fox",
        "startTimeMs|endTimeMs|label\n1500|2250|owl\n90 000|90 002|fox",
        "start,end,label\nms,s,\n1500,2.25,owl\n90000,90.002,fox",
        "start,end,label\n0:01.5,0:02.25,owl\n00:01:30,1:30.002,fox",
        "start,end,label\n1.5 s,2250ms,owl\n1.5 min,９０.００２,fox",
        "id,from,to,who\n1,1.5,2.25,owl\n2,90,90.002,fox",
        "Start and end times\n\nSTART;END;LABEL\r1,5;2,25; owl \r;;\r90;90,002;fox\rTotal;91;",
        "start,end,label\n1.5,2.25,owl\n\ufeffstart,end,label\n# a note\n90,90.002,fox",
        '"start" "end" "label"\n1.5 2.25 "owl"\n90 90.002 "fox"',
        "| start | end | label |\n|---|---|---|\n| 1.5 | 2.25 | owl |\n| 90 | 90.002 | fox |",
        'start,end,label,notes\n1.5,2.25,owl,"two\nlines, ""quoted"""\n90,90.002,fox,',
        'start,end,label,notes\n1.5,2.25,owl,"\n90,90.002,fox,"',
        'start\tend\tlabel\tnotes\tsex\n1.5\t2.25\towl\t"faint\n90\t90.002\tfox\t"\t"',
        'start\tend\tnotes\tsex\tlabel\n1.5\t2.25\t"\t"\towl\n90\t90.002\t"\t"\tfox',
        "1.5\t2.25\towl\n90\t90.002\tfox\n",
        "My track\n1,5\t2,25\towl\n90\t90,002\tfox\n",
        "a.wav\t1.5\t2.25\towl\na.wav\t90\t90.002\tfox\n",
    ],
)
def test_read_events_understands_titles_units_and_notations(text):
    assert read_intervals(text) == EXPECTED


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
@pytest.mark.parametrize("label", ["Mésange", "12 °C", "búho pequeño", "Rødstrupe", "°"])
def test_read_events_decodes_text(encoding, label):
    assert read_intervals(f"1\t2\t{label}\r\n", encoding=encoding) == [(1, 2, label)]


def test_read_events_reads_workbooks():
    table = [["Survey"], [], ["Start (ms)", "End (ms)", "Species"], [1500, 2250, "owl"]]
    write_workbook("a.xlsx", [["notes"]], [*table, [90000, 90002, "fox"]])
    assert [event[1:4] for event in read_events("a.xlsx")] == EXPECTED
    write_workbook("b.xlsx", table, table)
    with pytest.raises(InputError, match="S1 and S2 each hold a table"):
        read_events("b.xlsx")
    with pytest.raises(InputError, match=r"c\.xlsx cannot be read"):
        read_text("start,end", "c.xlsx")


def test_read_events_counts_a_raven_selection_once():
    rows = [
        "1\tWaveform 1\t2\t1,5\t2\t300\t900\towl\tfaint",
        "1\tSpectrogram 1\t2\t1,5\t2\t300\t900\towl\tfaint",
        "2\tSpectrogram 1\t1\t3\t4\t0\t900\t?\t",
        "2\tSpectrogram 1\t2\t3\t4\t0\t900\t?\t",
    ]
    expected = [("", 1.5, 2, "owl", 1, 300, 900, 2, 2), ("", 3, 4, "?", 1, None, 900, None, 4)]
    assert read_text("\n".join([RAVEN + "Who\tNotes", *rows])) == expected
    ambiguous = "\n".join([RAVEN + "Who\tSex", *rows, "3\tS\t1\t5\t6\t0\t9\towl\tloud"])
    with pytest.raises(InputError, match=r"Who and Sex could each be the label.*label_column"):
        read_text(ambiguous)
    assert read_text(ambiguous, label_column="who")[:2] == expected


def test_read_events_never_takes_cumulative_times_for_file_times():
    header = "Begin Time (s)\tEnd Time (s)\tBegin File"
    events = read_text(f"{header}\tFile Offset (s)\n5\t6\ta.wav\t5\n65\t66.5\tb.wav\t5")
    assert [event[:3] for event in events] == [("a.wav", 5, 6), ("b.wav", 5, 6.5)]
    sequence = f"{header}\n5\t6\ta.wav\n65\t66\tb.wav"
    with pytest.raises(InputError, match="no File Offset"):
        read_text(sequence)
    assert read_text(sequence, columns={"start": "Begin Time (s)"})[1][:2] == ("b.wav", 65)
    assert len(read_text(f"{sequence}\n2\t3\tb.wav")) == 3  # the times overlap, so they restart


def test_read_events_reads_audacity_bounds_confidence_and_points(caplog):
    text = "1\t1\t\n1.5\t2\tbarn owl\t0.9\n\\\t300.0\t900.0\n\n3\t4\tUNK\n\\\t-1.0\t-1.0\n"
    expected = [(1.5, 2, "barn owl", 0.9, 300, 900), (3, 4, "?", 1, None, None)]
    assert [event[1:7] for event in read_text(text)] == expected
    assert "skipped 1 point label(s), on line 1" in caplog.text


def test_read_events_takes_dcase_columns_as_classes():
    text = "Audiofilename,Starttime,Endtime,A,B\na.wav,1,2,POS,NEG\na.wav,3,4,unk,POS\na.wav,5,6,NEG,NEG"
    assert read_intervals(text) == [(1, 2, "A"), (3, 4, "?"), (3, 4, "B")]


def test_read_events_reads_kaleidoscope():
    text = (
        "INDIR,FOLDER,IN FILE,CHANNEL,OFFSET,DURATION,TIME,AUTO ID*,Dur,Fmax,Fmin,MANUAL ID\n"
        "D:\\bats,a,x.wav,0,2,0.5,21:30:00,PIPPIP,4.1,60,45,\n"
        "D:\\bats,b,x.wav,1,3,0.5,21:30:00,PIPPIP,4.1,60,45,PIPPYG\n"
        "D:\\bats,b,x.wav,1,4,0.5,21:30:00,NoID,4.1,60,45,\n"
    )
    assert [event[:8] for event in read_text(text)] == [
        ("D:/bats/a/x.wav", 2, 2.5, "PIPPIP", 1, None, None, 1),
        ("D:/bats/b/x.wav", 3, 3.5, "PIPPYG", 1, None, None, 2),
        ("D:/bats/b/x.wav", 4, 4.5, "?", 1, None, None, 2),
    ]


def test_read_events_converts_warbler_bounds_from_kilohertz():
    text = '"sound.files","channel","selec","start","end","bottom.freq","top.freq","sel.comment"\n'
    (event,) = read_text(text + '"a.wav",1,1,1.169,1.342,2.22,8.604,"c24"')
    assert event[:8] == ("a.wav", 1.169, 1.342, "event", 1, 2220, 8604, 1)


def test_read_events_reads_a_birdnet_output_directory():
    Path("out").mkdir()
    Path("out/BirdNET_analysis_params.csv").write_text("Segment length,Sample rate\n3.0,48000\n")
    Path("out/a.BirdNET.results.csv").write_text(
        "Start (s),End (s),Scientific name,Common name,Confidence,File\n0,3,Tyto alba,Owl,0.4,/r/a.wav"
    )
    Path("out/b.BirdNET.results.txt").write_text("0.0\t3.0\tTyto alba, Owl\t0.6\n")
    Path("out/c.BirdNET.selection.table.txt").write_text(
        f"{RAVEN}Common Name\tSpecies Code\tConfidence\tBegin Path\tFile Offset (s)\n"
        "1\tSpectrogram 1\t1\t0\t3\t0\t15000\tnocall\tnocall\t1.0\t/r/c.wav\t0\n"
    )
    events = {(Path(e.file).name, e.label, e.probability) for e in read_events("out")}
    assert events == {("a.wav", "Owl", 0.4), ("b.wav", "Owl", 0.6)}


@pytest.mark.parametrize(("title", "name"), [("recording", "r1"), ("Aufnahme", "r1.wav")])
def test_read_events_finds_the_file_column(title, name):
    assert read_text(f"{title},start,end\n{name},1,2")[0][:4] == (name, 1, 2, "event")


def test_read_events_unifies_labels():
    events = read_text("1\t2\tMe\u0301sange\n2\t3\tMÉSANGE.\n3\t4\t Mésange\u200b")
    assert {event.label for event in events} == {"Mésange"}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "0\t1\ta\n2\t1\ta\n-1\t1\ta\n3\tx\ta\n",
            r"(?s)2: it ends at 1 s.*3: .*before.*4: the end x",
        ),
        ("1\tn/a\towl\n2\t3\towl", "line 1: the end n/a"),
        ("x\t1\towl\n2\t3\towl", "line 1: the start x"),
        ("Starttime,Endtime,Q\n1,2,POS\n3,4,POSS", "line 3: Q is POSS"),
        ("Anfang,Ende,Art\n1,5,owl", "but: Anfang, Ende, Art"),
        ("onset_sample,offset_sample,label\n1,5,owl", "but: onset_sample"),
        ("1\t5\t6\towl", "no header"),
        ("begin,onset,end\n1,2,3", "begin and onset could each be the start.*`columns`"),
        ("start\tend\n0.5\t1,234", "the end 1,234 is ambiguous"),
        ('start,end,label\n1,2,"owl\n3,4,fox', "line 2: a cell has unbalanced quotes"),
        ('start\tend\tlabel\n1\t2\towl\n3\t4\t"', "line 3: the label is a ditto mark"),
        ("start,end,owl,fox\n0,3,0.9,0.1\n3,6,0,1e-05", "owl, fox seem to be scores"),
        ("file,start,end\na.wav,1,2\n,3,4", "line 3: the file is empty"),
    ],
)
def test_read_events_names_what_it_cannot_read(text, expected):
    with pytest.raises(InputError, match=expected):
        read_text(text)


def test_read_events_uses_the_chosen_columns():
    columns = {"start": "Anfang (ms)", "end": "ende"}
    assert read_intervals("Anfang (ms),Ende,Art\n1500,2.25,owl", columns=columns) == EXPECTED[:1]


@given(
    st.lists(st.tuples(st.integers(0, 10**7), st.text('ab é,;"\n\t', max_size=6)), max_size=6),
    st.sampled_from(",;\t|"),
    st.permutations(range(4)),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_read_events_is_invariant_to_dialect_and_column_order(rows, delimiter, order, quoting):
    buffer = io.StringIO()
    writer = csv.writer(buffer, delimiter=delimiter, quoting=quoting)
    writer.writerow(["start", "end", "label", "notes"][index] for index in order)
    for start, note in rows:
        note = "x" + (note.replace(delimiter, "") if "\n" in note else note)
        writer.writerow([start / 1000, (start + 2) / 1000, "owl", note][index] for index in order)
    expected = sorted({(start / 1000, (start + 2) / 1000, "owl") for start, _ in rows})
    assert read_intervals(buffer.getvalue()) == expected


@given(
    st.text('0123456789.,;:\t\n\\"-e Startendlbl?', max_size=60),
    st.sampled_from(["", "start,end,label\n"]),
)
def test_read_events_gives_valid_events_or_names_the_file(text, header):
    try:
        events = read_intervals(header + text)
    except InputError as error:
        assert "table.txt" in str(error)  # noqa: PT017
    else:
        assert all(0 <= start < end and label for start, end, label in events)


def read_clips(text):
    Path("clips.csv").write_text(text)
    return read_clip_table("clips.csv")


@pytest.mark.parametrize(
    "text",
    [
        "path,label,onset_s,offset_s\na.wav,owl,1.5,2",
        "file,species,start_ms,duration_ms\na.wav,owl,1500,500",
        "IN FILE,OFFSET,DURATION,MANUAL ID\na.wav,1.5,0.5,owl",
        "path,label,start,end,time\na.wav,owl,0:01.5,0:02,21:30",
        "label,onset_s,offset_s,notated_path,annot_path\nowl,1.5,2,a.wav,a.mat",
    ],
)
def test_read_clip_table_reads_time_columns(text):
    assert [clip[:5] for clip in read_clips(text)] == [(Path("a.wav"), "a.wav", "owl", 1.5, 2)]


@pytest.mark.parametrize("title", ["start_frame", "onset_sample", "clipBegin", "offset", "time"])
def test_read_clip_table_never_ignores_a_time_column(title):
    with pytest.raises(InputError, match=title):
        read_clips(f"path,label,{title}\na.wav,owl,3")


def test_read_clip_table_locates_files_listed_on_another_system():
    Path("site").mkdir()
    paths = [Path("site/me\u0301sange.wav"), Path("site/b.WAV"), Path("site/c.wav")]
    for path in paths:
        path.touch()
    clips = read_clips("path,label\nsite/mésange.wav,a\nSite\\b.wav,a\nD:\\old\\site\\c.wav,A")
    assert all(clip.path.samefile(path) for clip, path in zip(clips, paths, strict=True))
    assert {clip.label for clip in clips} == {"a"}
