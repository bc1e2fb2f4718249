import functools
import hashlib
import http.server
import io
import shutil
import tarfile
import threading
import zipfile
from pathlib import Path

import pytest

from data_builders import SAMPLE, downloads
from data_builders.acts import read_corpora
from data_builders.wikimovies import read_wikimovies
from dialogue_core.errors import UserError


@pytest.fixture
def served(tmp_path, monkeypatch):
    """A folder, its address on loopback, and no public address left to reach."""
    folder = tmp_path / "served"
    folder.mkdir()
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    monkeypatch.setattr(downloads, "CORPORA", {})
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("DJAX_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever).start()
        yield folder, f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_corpus_downloads_by_name_once_and_whole(served, djax, tmp_path):
    folder, address = served
    names = ["conversations/test_freq.json", "reading_sets/post-build/test_freq.json"]
    downloads.CORPORA["topical-chat"] = {name: f"{address}/chat/{name}" for name in names}
    command = "data", "build", "topical-chat", "--data", "topical-chat", "--out", tmp_path / "built"
    shutil.copytree(SAMPLE / "topical_chat/conversations", folder / "chat/conversations")
    assert f"cannot download {address}/chat/{names[1]}" in djax(*command, code=2).err
    shutil.copytree(SAMPLE / "topical_chat/reading_sets", folder / "chat/reading_sets")
    assert "test_freq: 6 conversations" in djax(*command).err
    shutil.rmtree(folder / "chat")
    assert "test_freq: 6 conversations" in djax(*command).err


def test_act_corpora_from_an_archive(served, tmp_path):
    folder, address = served
    with zipfile.ZipFile(folder / "all.zip", "w") as archive:
        archive.writestr("x/swda_data/train/1.txt", "A|Is it?|qy\r\nB|Um,|%\r\nB|It is.|sd\r\n")
        archive.writestr("x/swda_data/test/2.txt", "A|Thanks.|ft\n")
        archive.writestr("x/mrda_data/train_set.txt", "me1|why?|Q|qw|rt\nme1|sorry.|S|s|fa\n")
        archive.writestr("x/mrda_data/test_set.txt", "")
        archive.writestr("../outside.txt", "")
    downloads.CORPORA["swda"] = {"all.zip": f"{address}/all.zip"}
    mrda, swda = read_corpora(downloads.fetch("swda", tmp_path / "cache"))
    assert swda == (
        "SwDA",
        (["Is it?", "It is."], ["PropQ", "Statement"]),
        (["Thanks."], ["Thanking"]),
        1,
    )
    assert mrda.train.acts == ["SetQ", "Apology"]
    assert not (tmp_path / "cache/outside.txt").exists()


def test_wikimovies(served, djax, tmp_path, monkeypatch):
    folder, address = served
    files = {
        "wiki.txt": "1 Kismet (1944 film)\n2 A 1944 film with Ann Lee.\n"
        "3 By Tom Day, Jr.\n\n1 Lost\n2 No facts.\n",
        "wiki_entities/wiki_entities_kb.txt": (
            "1 Kismet release_year 1955\n\n1 Kismet release_year 1944\n2 Kismet has_tags old\n"
            "3 Kismet starred_actors Ann Lee, Bo Ek\n4 Kismet written_by Tom Day, Jr., Al Roy\n"
        ),
        "entities.txt": "Ann Lee\nTom Day, Jr.\n",
    }

    def publish(files):
        with tarfile.open(folder / "w.tar.gz", "w:gz") as archive:
            for name, text in files.items():
                member = tarfile.TarInfo(f"movieqa/knowledge_source/{name}")
                member.size = len(text)
                archive.addfile(member, io.BytesIO(text.encode()))
        return hashlib.sha256((folder / "w.tar.gz").read_bytes()).hexdigest()

    downloads.CORPORA["wikimovies"] = {"wikimovies.tar.gz": f"{address}/w.tar.gz"}
    digest = publish(files)
    assert "not the published file" in djax("fetch", "--data", "wikimovies", code=2).err
    monkeypatch.setitem(downloads.SHA256, "wikimovies.tar.gz", digest)
    (film,), skipped = read_wikimovies(Path(djax("fetch", "--data", "wikimovies").out.strip()))
    assert (film.name, skipped) == ("Kismet (1944 film)", 1)
    assert film.kb_full["written_by"] == ("Tom Day, Jr.", "Al Roy")
    assert film.kb == {
        "release_year": ("1944",),
        "starred_actors": ("Ann Lee",),
        "written_by": ("Tom Day, Jr.",),
    }

    monkeypatch.setitem(downloads.SHA256, "wikimovies.tar.gz", publish({"../../../outside": "x"}))
    with pytest.raises(UserError, match="outside the destination"):
        downloads.fetch("wikimovies", tmp_path / "other")
