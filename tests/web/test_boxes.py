import io
import zipfile

import pytest


def test_change_boxes_keeps_another_tabs_edit(client):
    client.add_box()
    client.call("PATCH", "boxes", {"ids": ["a"], "changes": {"label": " wren "}})
    client.call("PATCH", "boxes", {"ids": ["a"], "changes": {"end": 2}})
    assert [(box["label"], box["end"]) for box in client.list_boxes()] == [("wren", 2)]


def test_change_boxes_refuses_invalid_fields(client):
    client.add_box()
    before = client.list_boxes()
    cases = [
        ({"end": 0.5}, "they must rise"),
        ({"end": 99}, "within the 12.000 s"),
        ({"low": 9000}, "Nyquist"),
        ({"label": "Unknown"}, "cannot be a label"),
        ({"start": "soon"}, "valid number"),
        ({"recording": "other.wav"}, "recording"),
    ]
    for changes, message in cases:
        assert message in client.get_error("PATCH", "boxes", {"ids": ["a"], "changes": changes})
    assert client.list_boxes() == before


@pytest.mark.parametrize("table_format", ["csv", "raven", "audacity"])
def test_export_and_import_preserve_a_box(client, recording_id, table_format):
    client.add_box(label="=1+1 é", low=1500, high=4000)
    (expected,) = client.list_boxes()
    content = client.call("GET", "boxes/export", format=table_format)
    if table_format == "audacity":
        archive = zipfile.ZipFile(io.BytesIO(content))
        content, expected = (
            archive.read(*archive.namelist()),
            expected | {"low": None, "high": None},
        )
    else:
        assert b"'=1+1" in content  # a spreadsheet must not evaluate it
    options = {"data": content, "name": "table.txt", "recording": recording_id}
    assert client.call("POST", "boxes/import", **options)["duplicate_count"] == 1
    client.call("PATCH", "boxes", {"ids": ["a"], "changes": {"is_deleted": True}})
    (box_id,) = client.call("POST", "boxes/import", **options)["box_ids"]
    assert client.list_boxes() == [expected | {"id": box_id}]


def test_import_names_what_it_cannot_use(client, recording_id):
    table = f"file,start,end,label\n{recording_id},1,2,a\nelsewhere.wav,1,2,a\n"
    outcome = client.call("POST", "boxes/import", data=table, name="t.csv")
    assert (len(outcome["box_ids"]), outcome["unmatched_files"]) == (1, ["elsewhere.wav"])
    message = client.get_error("POST", "boxes/import", data=table + "x.wav,3,2,a", name="t.csv")
    assert " t.csv, line 4" in message
