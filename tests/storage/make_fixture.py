"""Write `format-<version>.zip` for a new format: an index with an added segment and a deletion, and its expected hits.

`format-<version>-segments.zip` is the same with a base of two segments.
"""

import json
import shutil
import tempfile
from pathlib import Path

import topicsearch as ts
from topicsearch.storage.manifest import FORMAT_VERSION

# id, title, text, ward, year, admitted, authors
RECORDS = [
    ("00", "Chest pain", "Coronary pain with raised troponin", "heart", 2019, "2019-11-02", ["Smith", "Lee"]),
    ("01", "Withdrawn", "A duplicate note on angina", "heart", 2020, "2020-01-15", ["Lee"]),
    ("02", "Bypass", "Coronary bypass after a troponin rise", "heart", 2020, "2020-03", []),
    ("03", "Hip", "A fall and a fracture of the hip bone", "bone", None, "2020-03-09T08:30Z", ["Okafor"]),
    ("04", "Wrist", "Bone fracture of the wrist in a cast", "bone", 2021, None, ["Smith"]),
    ("05", "Density", "Low bone density and vitamin D", "bone", 2021, "2021-06-30", ["Okafor", "Smith"]),
    ("06", "", "", "bone", 2022, "2022", ["Lee"]),
    ("07", "Café", "Ankle fracture outside a café", "bone", 2022, "2022-12-31", ["Müller"]),
    ("é8", "Stent", "A stent in place of a coronary bypass", "heart", 2023, "2023-02-28", ["Smith"]),
]
SEARCHES = [
    ("default", {"query": "troponin bypass", "hits": 2}),
    ("default", {"query": "café fracture", "hits": 20, "ranker": "topic"}),
    ("default", {"query": "coronary pain", "ranker": "bm25"}),
    ("default", {"query": "bone", "filter": {"ward": "heart"}}),
    ("default", {"query": "bone", "filter": {"year": {"gte": 2021}, "authors": "Smith"}}),
    ("default", {"query": "bone", "filter": {"admitted": {"lte": "2020-03"}}}),
    ("default", {"query": "fracture", "filter": {"title": "Hip", "id": ["03", "04"]}}),
    ("bursty", {"query": "bone", "hits": 3}),
]


def write_fixture(archive, segment_size):
    names = ("id", "title", "text", "ward", "year", "admitted", "authors")
    records = [dict(zip(names, values, strict=True)) for values in RECORDS]
    records[4]["appendix"] = "Long enough for a compression dictionary. " * 30_000
    with tempfile.TemporaryDirectory() as directory:
        index = ts.build_index(records[:7], Path(directory, "index"), segment_size=segment_size)
        for name, model in {"default": "gdlda", "bursty": "gd-dcmlda"}.items():
            ts.fit(index, name=name, model=model, num_topics=2, chains=1, sweeps=20)
        ts.add(index, records[7:])
        ts.delete(index, "01")
        expected_results = []
        for name, search in SEARCHES:
            hits = ts.Searcher(index.path, name).search(**search)
            expected_hits = [[hit.docid, hit.score] for hit in hits]
            expected_results.append({"name": name, "search": search, "hits": expected_hits})
        Path(directory, "answers.json").write_text(json.dumps(expected_results, ensure_ascii=False), encoding="utf-8")
        shutil.make_archive(str(archive.with_suffix("")), "zip", directory)


if __name__ == "__main__":
    for suffix, segment_size in ("", None), ("-segments", 4):
        archive = Path(__file__).with_name(f"format-{FORMAT_VERSION}{suffix}.zip")
        if not archive.exists():  # A released format's archive is never rebuilt.
            write_fixture(archive, segment_size)
