import json
import sys
from pathlib import Path

import pytest
import tensorflow_datasets as tfds

from data_builders import SAMPLE
from data_builders.acts import read_tsv
from data_builders.building import open_data_set
from data_builders.guess_movie import GuessMovie, read_parts
from data_builders.topical_chat import AnnotatedTopicalChat, read_conversations
from dialogue_core.errors import UserError
from md3_jax.catalogue import split_catalogue
from md3_jax.catalogue_file import read_catalogue

LEAD = ["The octopus is a mollusc with eight arms.", "It lives in every ocean."]
FACT, ARTICLE = "A café in Zürich keeps cats.", "Lobsters were once prison food."
CONTENT = [
    {
        "agent": "agent_1",
        "message": "Hello! Did you know the octopus has eight arms?",
        "knowledge_source": ["FS1"],
    },
    {
        "agent": "agent_2",
        "message": "The octopus has eight arms.",
        "knowledge_source": ["Personal Knowledge"],
    },
    {
        "agent": "agent_1",
        "message": "A café in Zürich keeps cats, I hear. Lobsters were prison food.",
    },
]


def write_corpus(folder, stage, content=CONTENT):
    built = stage == "post-build"
    section = {
        "entity": "Octopus",
        "shortened_wiki_lead_section": "".join(LEAD) if built else 7,
        "fun_facts": [FACT if built else "t3_1lgg52"],
    }
    reading = {"agent_1": {"FS1": section}, "agent_2": {}} | (
        {"article": {"AS1": ARTICLE}} if built else {}
    )
    files = {
        "conversations/test_rare.json": {"t_1": {"content": content}},
        f"reading_sets/{stage}/test_rare.json": {"t_1": reading},
        "src/wiki/wiki.json": {"shortened_wiki_lead_section": {" ".join(LEAD): 7}},
        "src/entity_to_topic.json": {"Octopus": "sci_tech"},
    }
    for name, value in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(json.dumps(value))
    return folder


def build(tmp_path, *arguments):
    return open_data_set(
        AnnotatedTopicalChat, write_corpus(tmp_path / "source", *arguments), tmp_path / "built"
    )


def test_post_build(tmp_path):
    data = build(tmp_path, "post-build")
    (conversation,) = read_conversations(data, "test_rare")
    first, second, third = conversation.turns
    assert conversation.reading_sets == ((FACT, *LEAD, ARTICLE), (ARTICLE,))
    assert [(s.act, s.knowledge) for s in first.sentences] == [
        ("Salutation", None),
        ("PropQ", LEAD[0]),
    ]
    assert (first.knowledge, first.topics) == (LEAD[0], ("sci_tech",))
    assert (second.knowledge, second.topics) == (None, ())  # the lead is not in this speaker's set
    assert [s.knowledge for s in third.sentences] == [FACT, ARTICLE]
    with pytest.raises(UserError, match="no split 'train'; it has test_rare"):
        read_conversations(data, "train")
    assert "tensorflow" not in sys.modules


def test_pre_build_resolves_wiki_ids_and_counts_the_rest(tmp_path):
    data = build(tmp_path, "pre-build")
    assert read_conversations(data, "test_rare")[0].reading_sets == (tuple(LEAD), ())
    assert data.counts["test_rare"]["fun facts missing"] == 1


def test_a_changed_source_builds_anew(tmp_path):
    before, after = build(tmp_path, "post-build"), build(tmp_path, "post-build", CONTENT[:1])
    assert before.identity != after.identity
    assert len(read_conversations(after, "test_rare")[0].turns) == 1


def test_blank_messages_are_counted_and_speakers_still_alternate(tmp_path):
    data = build(
        tmp_path, "post-build", [CONTENT[0], {"agent": "agent_2", "message": " "}, CONTENT[2]]
    )
    (turn,) = read_conversations(data, "test_rare")[0].turns
    assert len(turn.sentences) == 4 and data.counts["test_rare"]["messages missing"] == 1


def test_a_bad_turn_is_named(tmp_path):
    with pytest.raises(
        UserError, match=r'test_rare.json, conversation t_1: turn 2: "message" is missing'
    ):
        build(tmp_path, "post-build", [CONTENT[0], {"agent": "agent_2"}])


def test_guess_movie_opens_with_tfds_and_as_a_source(tmp_path, djax):
    source = SAMPLE / "catalogue.jsonl"
    folder = Path(
        djax("data", "build", "guess-movie", "--data", source, "--out", tmp_path).out.strip()
    )
    assert len(tfds.builder_from_directory(folder).as_data_source("test")) == 120
    parts, dialogues = read_parts(open_data_set(GuessMovie, tmp_path, tmp_path / "unused"))
    assert parts == split_catalogue(read_catalogue(source).documents)
    assert len(dialogues) == 3 * len(parts.train)
    for target, candidates, turns, guess in dialogues:
        assert len(set(candidates)) == 32 and {target, guess} <= set(candidates)
        known = parts.train[target].kb_full
        assert turns and all(
            t.value in known[t.attribute] and t.value in t.answer for t in turns if t.value
        )
    with pytest.raises(UserError, match="holds guess_movie"):
        open_data_set(AnnotatedTopicalChat, tmp_path, tmp_path / "unused")


def test_enriched_annotations_are_kept(tmp_path):
    wiki = {"score": 0.7, "ds": "wiki", "section": "FS1", "start_index": 4, "end_index": 24}
    article = {"score": 0.3, "ds": "article", "section": "AS1", "start_index": 0, "end_index": 99}
    fact = {"score": 0.6, "ds": "fun_facts", "section": "FS1", "index": 0}
    pointers = [wiki, article, fact | {"score": 0.1}, fact | {"index": 5}]
    turn = {
        "agent": "agent_1",
        "message": ["One. Two.", "Three", "Four", "Five"],
        "segmented_annotations": [{"da": "ChoiceQ", "gt_ks": pointer} for pointer in pointers],
        "gt_turn_ks": fact,
    }
    data = build(tmp_path, "post-build", [turn])
    (read,) = read_conversations(data, "test_rare")[0].turns
    assert [s.text for s in read.sentences] == turn["message"]
    assert {s.act for s in read.sentences} == {"ChoiceQ"}
    assert [s.knowledge for s in read.sentences] == ["octopus is a mollusc", ARTICLE, None, None]
    assert read.knowledge == FACT and data.counts["test_rare"]["annotated facts missing"] == 1


def test_own_conversations_are_split_and_annotated(tmp_path):
    records = [{"turns": [f"Hi {n}.", FACT], "knowledge": [f"{FACT} {ARTICLE}"]} for n in range(40)]
    (tmp_path / "chats.jsonl").write_text("\n".join(map(json.dumps, records)))
    data = open_data_set(AnnotatedTopicalChat, tmp_path / "chats.jsonl", tmp_path / "built")
    assert {split: data.counts[split]["conversations"] for split in data.splits} == {
        "train": 36,
        "valid": 2,
        "test": 2,
    }
    assert read_conversations(data, "test")[0].turns[1].knowledge == FACT


def test_act_table_as_a_spreadsheet_saves_it(tmp_path):
    path = tmp_path / "acts.tsv"
    path.write_bytes(b'\xef\xbb\xbfId\t Text\tACT\r\n\r\n1\t"Is ""it"" so?"\tpropq \r\n')
    assert read_tsv(path) == (['Is "it" so?'], ["PropQ"])


def test_recorded_dialogues_stay_in_their_part(tmp_path):
    games = list(map(json.loads, (SAMPLE / "catalogue.jsonl").read_text().splitlines()))
    (tmp_path / "guessmovie_doc.json").write_text(json.dumps(games))
    parts = split_catalogue(read_catalogue(SAMPLE / "catalogue.jsonl").documents)
    names = [parts.train[3].name, parts.test[0].name, parts.train[1].name]
    turn = {"agent_act": "theme", "agent_nl": "Theme?", "user_value": None, "user_nl": "No idea."}
    dialog = [turn, {"agent_act": "guess", "agent_value": names[2]}]
    recorded = [{"tar_name": name, "cand_names": names, "dialog": dialog} for name in names[:2]]
    (tmp_path / "guessmovie_dialog.json").write_text(json.dumps(recorded))
    _, dialogues = read_parts(open_data_set(GuessMovie, tmp_path, tmp_path / "built"))
    assert dialogues == [(3, [3, 1], [("theme", None, "Theme?", "No idea.")], 1)]


def test_messages_give_the_same_as_turns(tmp_path):
    messages = [
        {"role": "system", "content": "Be kind."},
        {"role": "User", "content": "Hi."},
        {"role": "user", "content": [{"type": "text", "text": "Any news?"}]},
        {"role": "assistant", "content": "None."},
    ]
    (tmp_path / "a.jsonl").write_text(json.dumps({"Messages": messages}), "utf-8-sig")
    (tmp_path / "b.jsonl").write_text(json.dumps({"turns": ["Hi. Any news?", "None."]}))
    a, b = (
        open_data_set(AnnotatedTopicalChat, tmp_path / f"{n}.jsonl", tmp_path / "built")
        for n in "ab"
    )
    assert read_conversations(a, "train")[0].turns == read_conversations(b, "train")[0].turns
    assert a.counts["train"]["messages missing"] == 1
