import json
import re

import pytest

from launch.pdnrg.ab_score import summarise


@pytest.fixture
def page(tmp_path, djax):
    for system in ("ours", "theirs"):
        turns = [
            {
                "id": str(n),
                "history": ["</script><b>"],
                "text": f"{'Good' if system == 'ours' else 'Bad'} {n}",
            }
            for n in range(10)
        ]
        (tmp_path / f"{system}.jsonl").write_text("\n".join(map(json.dumps, turns)))
    command = (
        "pdnrg",
        "ab-page",
        tmp_path / "ours.jsonl",
        tmp_path / "theirs.jsonl",
        "--out",
        tmp_path / "ab.html",
    )
    djax(*command)
    assert "exists" in djax(*command, code=2).err
    html = (tmp_path / "ab.html").read_text()
    assert "ours" not in html and "<b>" not in html
    return json.loads(re.search(r'application/json">(.*?)</script>', html)[1])


def test_ratings_are_unblinded(page, djax, tmp_path):
    choices = ["first" if "good" in item["replies"][0] else "second" for item in page["items"]]
    assert choices.count("first") == 5
    files = [tmp_path / f"{rater}.json" for rater in "ab"]
    for path in files:
        ratings = {
            "page": page["page"],
            "rater": path.stem,
            "choices": [None, "unsure", *choices[2:]],
        }
        path.write_text(json.dumps(ratings))
    command = "pdnrg", "ab-score", tmp_path / "ab.key.json"
    result = json.loads(djax(*command, *files, "--json").out)
    expected = {
        "turns": 9,
        "wins": 8 / 9,
        "ties": 1 / 9,
        "losses": 0,
        "alpha": 1,
        "p_value": 2 / 2**8,
    }
    assert {name: result[name] for name in expected} == pytest.approx(expected)
    assert "same rater" in djax(*command, files[0], files[0], code=2).err
    files[0].write_text(json.dumps(ratings | {"page": "other"}))
    assert "another page" in djax(*command, *files, code=2).err


def test_alpha_worked_by_hand():
    # Four turns, one disagreement, and 5 against 3 votes: 1 - (2/8) / (2 * 5 * 3 / (8 * 7)).
    pairs = [(1, 1), (1, 1), (1, -1), (-1, -1)]
    votes = [
        (rater, n, vote)
        for n, pair in enumerate(pairs)
        for rater, vote in zip("ab", pair, strict=True)
    ]
    assert summarise(votes)["alpha"] == pytest.approx(1 - (2 / 8) / (30 / 56))
