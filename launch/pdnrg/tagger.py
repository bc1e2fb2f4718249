"""`djax pdnrg train-tagger`."""

from data_builders import acts
from dialogue_core.errors import UserError
from launch import terminal
from launch.data import locate
from launch.flags import TaggerTraining
from pdnrg_jax.tagger import macro_f1


def train_tagger(flags: TaggerTraining) -> None:
    if flags.out.exists() and (flags.out.is_file() or any(flags.out.iterdir())):
        raise UserError(f"{flags.out} exists; choose a new or empty folder for --out")
    corpora = [corpus for source in flags.data for corpus in acts.read_corpora(locate(source))]
    for corpus in corpora:
        terminal.say(
            f"{corpus.name}: {len(corpus.train.texts):,} training sentences; "
            f"{corpus.skipped:,} skipped, as their tags are none of the acts"
        )
    tagger = acts.fit_tagger(corpora)
    tagger.save(flags.out)
    for name, _, test, _ in corpora:
        if test.texts:
            score = macro_f1(test.acts, tagger.tag(test.texts))
            print(f"{name}: macro-F1 {score:.3f} on {len(test.texts):,} test sentences")
