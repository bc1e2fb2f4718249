"""python -m benchmarks.taggers: macro-F1 of act taggers, by what they were trained on."""

import os
import sys
from pathlib import Path

from sklearn.metrics import classification_report

from data_builders import acts
from dialogue_core.files import read_json, read_text
from dialogue_core.sentences import split_sentences
from launch import terminal
from pdnrg_jax.judge import ActJudge
from pdnrg_jax.tagger import Tagger, macro_f1

_MIXES = (["sample"], ["SwDA"], ["MRDA"], ["sample", "SwDA", "MRDA"])


def labelled_chat(corpus: Path, split: str) -> acts.Labelled:
    """Our model-written labels, with the sentences of Topical-Chat that they point to."""
    conversations = read_json(corpus / "conversations" / f"{split}.json")
    labelled = acts.Labelled([], [])
    for line in read_text(Path(__file__).with_name("labels") / f"{split}.tsv").splitlines()[1:]:
        name, turn, sentence, act = line.split("\t")
        message = conversations[name]["content"][int(turn)]["message"]
        labelled.texts.append(split_sentences(message)[int(sentence)])
        labelled.acts.append(act)
    return labelled


def main(data: Path) -> None:
    found = acts.read_corpora(Path("sample")) + acts.read_corpora(data / "dialogue-acts")
    corpora = {corpus.name: corpus for corpus in found}
    tests = {
        split: labelled_chat(data / "topical-chat", split) for split in ("valid_freq", "test_freq")
    }
    tests["SwDA test"] = corpora["SwDA"].test
    models: dict[str, Tagger | ActJudge] = {
        " + ".join(mix): acts.fit_tagger([corpora[name] for name in mix]) for mix in _MIXES
    }
    models["the judge"] = acts.default_judge()
    rows = [
        [name, *(macro_f1(test.acts, model.tag(test.texts)) for test in tests.values())]
        for name, model in models.items()
    ]
    terminal.print_table([["trained on", *tests], *rows])
    texts, true = tests["test_freq"]
    print("\nThe default tagger on test_freq")
    print(
        classification_report(
            true, models["sample"].tag(texts), labels=sorted(set(true)), zero_division=0
        )
    )


if __name__ == "__main__":
    if "DJAX_DATA" not in os.environ:
        sys.exit("Set DJAX_DATA to a folder that holds topical-chat and dialogue-acts.")
    main(Path(os.environ["DJAX_DATA"]))
