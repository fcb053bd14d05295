"""What else lies among footage: labels that cannot be read, sidecars, and tables of clips."""

import numpy as np
import pytest
from astropy.io import fits

import dimspot
from dimspot.io.labels import read_footage

FOOTAGE = dict.fromkeys(["a.png", "b.png", "v.mp4"])
UNREADABLE = {
    "kitti": (
        "label_2/a.txt",
        "Car 0.00 0 -1.58 587.01 173.33 614.12 200.12 1.65 1.67 3.64 -0.65 1.71 46.7 -1.59",
    ),
    "dota": ("labelTxt/a.txt", "imagesource:GoogleEarth\ngsd:0.1\n1 2 5 2 5 6 1 6 plane 0"),
    "otb": ("groundtruth_rect.txt", "10,20,4,6\n11,20,4,6"),
    "frame, box and class": ("v.txt", "0 10 20 4 6 1\n1 11 20 4 6 1"),
    "points": ("a.txt", "10 20\n30.5 12"),
    "one point": ("a.txt", "10 20"),
    "words between": ("v.txt", "v 2 1\nframe:0 1 object:1 128 130\nframe:1 1 object:1 129 130"),
    "purdue": ("v_gt.txt", "time_layer: 1 detections: (10, 20, 14, 26), \ntime_layer: 2 detections: "),
    "any name": ("birds.txt", "a.png 10 20 4 6\nb.png 11 20 4 6"),
    "wider": ("bbx.txt", "a.png\n1\n10 20 4 6 0 0\nb.png\n1\n10 20 4 6 0 0"),
    "utf-16": ("a.txt", "0 0.5 0.5 0.1 0.1".encode("utf-16")),
    "no header": ("v.csv", "0,10,20,4,6\n1,11,20,4,6"),
    "french": ("v.csv", "trame;gauche;haut;largeur;hauteur\n0;10;20;4;6"),
    "by time": ("v.dat", "time x y\n0.1 10 20\n0.2 11 20"),
    "boxes in a cell": ("train.csv", 'image_id,bbox\na,"[10, 20, 4, 6]"'),
    "via csv": ("via.csv", 'filename,region_shape_attributes\na.png,"{""x"":10,""y"":20}"'),
    "via": ("via.json", {"a.png12": {"regions": [{"shape_attributes": {"x": 1, "y": 2}}]}}),
    "createml": ("x.json", [{"image": "a.png", "annotations": [{"coordinates": {"x": 1, "y": 2}}]}]),
    "supervisely": ("ann/a.png.json", {"objects": [{"points": {"exterior": [[1, 2], [3, 4]]}}]}),
    "by name": ("x.json", {"a.png": [[10, 20, 4, 6]]}),
    "bare list": ("a.json", [[10, 20, 4, 6]]),
    "one object": ("a.json", {"x": 10, "y": 20, "class": "bird"}),
    "records": ("x.json", [{"frame": 0, "cx": 10, "cy": 20}]),
    "coco results": ("x.json", [{"image_id": 1, "category_id": 1, "bbox": [1, 2, 3, 4]}]),
    "geojson": ("x.geojson", {"features": [{"geometry": {"coordinates": [[[1, 2], [3, 4]]]}}]}),
    "json lines": ("x.jsonl", '{"image": "a.png", "boxes": [[10, 20, 4, 6]]}'),
    "detrac": (
        "v.xml",
        '<sequence><frame num="1"><target><box left="1" top="2"/></target></frame></sequence>',
    ),
    "yaml": ("v.yaml", "boxes:\n  - {x: 1, y: 2, w: 3, h: 4}"),
    "spreadsheet": ("labels.xlsx", b"PK"),
    "ds9": ("a.reg", "image\ncircle(10,20,3)"),
}
SIDECARS = {
    "README.txt": "Labels for 3 clips, 640 x 512 at 30 fps.\nBoxes are x, y, w, h, such as 10 20 4 6.\n2024",
    "README.md": "0 0.5 0.5 0.1 0.1",
    "LICENSE": "Version 2.0, January 2004\n1. Definitions",
    "licence.txt": "Copyright 2024, Köln".encode("cp1252"),
    "a.txt": "Exposure=20\nGain=300\nROI=0 0 640 480\nTemperature=-10",
    "b.txt": "Taken at dusk, 20 °C".encode("cp1252"),
    "v.txt": "0 0.000\n1 0.033\n2 0.067",
    "v.srt": "1\n00:00:00,000 --> 00:00:00,033\n[iso : 100] [latitude: 51.2]",
    "v.csv": "time,lat,lon,alt\n0.0,51.2,0.3,120\n0.1,51.2,0.3,121",
    "v.xml": '<NonRealTimeMeta><Duration value="12"/><VideoLayout pixel="100"/></NonRealTimeMeta>',
    "v.json": {
        "label": "north mast",
        "roi": {"x": 0, "y": 0, "width": 100},
        "position": [51.2, 0.3],
        "size": [100, 50],
    },
    "a.png.json": {"title": "a.png", "geoData": {"latitude": 51.2, "longitude": 0.3}},
    "frames.json": [{"frame": 0, "exposure": 20, "gyro": {"x": 0.1, "y": 0.2, "z": 0.3}}],
    "a.xmp": "<x:xmpmeta/>",
    "imu.csv": "t,x,y,z\n0,0.1,0.2,9.8",
    "metadata.csv": "file,exposure,gain,width,height\na.png,20,300,100,50",
    "calibration.txt": "1 0 0 0 0\n500 0 320\n0 500 240",
    "camera.yml": "%YAML:1.0\nK: !!opencv-matrix\n  data: [500, 0, 320]",
    "notes.json": {"categories": [{"id": 0, "name": "bird"}, {"id": 1, "name": "drone"}]},
    "label_map.json": {"bird": 0, "drone": 1},
    "labels.cache": b"\x80",
    "md5sums.txt": "0123456789abcdef0123456789abcdef  a.png",
}


@pytest.mark.parametrize("name", UNREADABLE)
def test_labels_that_cannot_be_read_are_a_fault_until_the_user_says_otherwise(folder, name):
    file, content = UNREADABLE[name]
    source = folder(FOOTAGE | {file: content})
    (problem,) = read_footage(source).problems
    assert problem.startswith(str(source / file))
    assert read_footage(source, labels="none").problems == []


def test_they_are_a_fault_beside_labels_that_can_be_read(folder):
    source = folder(FOOTAGE | {"a.csv": "x,y\n1,2", "b.json": [[10, 20, 4, 6]]})
    (problem,) = read_footage(source).problems
    assert "b.json: looks like labels" in problem
    assert read_footage(source, labels="csv").problems == []


@pytest.mark.parametrize("name", SIDECARS)
@pytest.mark.parametrize("labels", [{}, {"c.png": None, "c.txt": "0 .5 .5 .1 .1"}], ids=["alone", "labelled"])
def test_a_sidecar_stops_nothing(folder, name, labels):
    footage = read_footage(folder(FOOTAGE | labels | {name: SIDECARS[name]}))
    assert (footage.problems, footage.format) == ([], "yolo" if labels else None)
    assert sum(bool(each.labels) for each in footage.clips) == bool(labels)


def test_a_folders_name_is_not_mistaken_for_a_label_files(folder):
    images = dict.fromkeys(["test/a.png", "test/b.png", "c/c.png"])
    footage = read_footage(folder(images | {"test.txt": "", "c/c.txt": "0 .5 .5 .1 .1"}))
    assert (footage.problems, [each.clip.name for each in footage.clips if each.labels]) == ([], ["c/c.png"])


def test_the_output_of_detect_is_neither_footage_nor_labels(folder):
    source = folder({"a.png": None})
    dimspot.detect_files(source / "a.png", dimspot.load("top-hat"), source / "found")
    footage = read_footage(source)
    assert ([each.clip.name for each in footage.clips], footage.format, footage.problems) == (
        ["a.png"],
        None,
        [],
    )


def test_what_could_be_footage_is_named(folder):
    assert "c.heic" in read_footage(folder(FOOTAGE | {"c.heic": b"?"})).describe()


def test_a_matlab_cube_is_footage(folder):
    from scipy.io import savemat

    source = folder({"a.csv": "x,y\n1,2"})
    savemat(source / "a.mat", {"cube": np.ones((40, 50, 9))})
    footage = read_footage(source)
    assert (footage.problems, [(each.clip.name, len(each.labels)) for each in footage.clips]) == (
        [],
        [("a.mat", 1)],
    )


def test_each_chip_has_its_own_labels_and_its_own_sequence(folder):
    source = folder({"labels.csv": "file,x,y\n2.fits[B],1,2"})
    for name in "12":
        chips = [fits.ImageHDU(np.zeros((40, 50)), name=chip) for chip in "AB"]
        fits.HDUList([fits.PrimaryHDU(), *chips]).writeto(source / f"{name}.fits")
    clips = read_footage(source, sequences=True).clips
    assert [(each.clip.chip, len(each.clip.files), list(each.labels)) for each in clips] == [
        ("A", 2, []),
        ("B", 2, [1]),
    ]
    (problem,) = read_footage(folder({"labels.csv": "file,x,y\n2.fits,1,2"})).problems
    assert "'2.fits' holds several images" in problem


@pytest.mark.parametrize("table", ["data-clips.csv", "Data-Clips.CSV", "data/sites.csv"])
@pytest.mark.parametrize("header", ["clip,group", "Clips,Groups", "File name,Group ID", "video,scene"])
def test_groups_whatever_their_heading_and_letter_case(folder, table, header):
    files = dict.fromkeys(["data/a.png", "data/b.png", "data/c.png"])
    source = folder(files | {table: f"{header}\na,Harbour\nb,harbour \nb,HARBOUR\nc,mast"}) / "data"
    footage = read_footage(source)
    assert (footage.problems, [each.group for each in footage.clips]) == ([], ["Harbour", "Harbour", "mast"])


@pytest.mark.parametrize(
    ("table", "header", "message"),
    [
        ("data/sites.csv", "clip,gruop", "has a column 'gruop'"),
        ("data/sites.csv", "clip,split,camera group", "has a column 'camera group'"),
        ("data/sites.csv", "clip,group,splt", "has a column 'splt'"),
        ("data/sites.csv", "recording,group", "has no header row"),
        ("data-clips.csv", "clip,site", "has no column 'group' or 'split'"),
        ("data-clips.csv", "clip,group,Group", "two columns are 'group'"),
    ],
)
def test_a_heading_that_is_nearly_right_is_not_passed_over(folder, table, header, message):
    (problem,) = read_footage(folder({"data/a.png": None, table: f"{header}\na,train"}) / "data").problems
    assert message in problem
