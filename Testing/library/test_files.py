import errno
import os
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest
from library.hospital_files import ODD_NAME
from library.locks import held_open

from AtlasReplayLib import AtlasReplayError
from AtlasReplayLib.files import require_writable, write_file


def write(target):
    write_file(target, b"new")


@pytest.fixture
def a_forbidden_folder(tmp_path, monkeypatch):
    """As an ACL forbids it on Windows: the folder looks writable, so `tempfile` tries one name after another."""
    attempts = []

    def refusing(create):
        def refuse(path, *arguments, **options):
            if Path(path).parent != tmp_path:
                return create(path, *arguments, **options)
            attempts.append(path)
            assert len(attempts) < 10, "keeps trying"
            raise PermissionError(errno.EACCES, "Access is denied")

        return refuse

    monkeypatch.setattr(os, "mkdir", refusing(os.mkdir))
    monkeypatch.setattr(os, "open", refusing(os.open))
    monkeypatch.setattr(tempfile, "_os", SimpleNamespace(**vars(os) | {"name": "nt"}))
    monkeypatch.setattr(tempfile, "_O_TMPFILE_WORKS", False, raising=False)
    return tmp_path


@pytest.mark.parametrize("attempt", [write, require_writable])
def test_a_forbidden_folder_is_refused_at_once(a_forbidden_folder, attempt):
    with pytest.raises(AtlasReplayError, match=r"mask\.nii: Permission denied\. Choose a writable folder"):
        attempt(a_forbidden_folder / "mask.nii")


def test_an_output_gets_the_folders_usual_permissions(tmp_path, monkeypatch):
    """Windows gives a folder of mode 700 an owner-only ACL, which a file keeps when it moves out."""
    (tmp_path / "plain").touch()
    made_in, replace = [], os.replace
    monkeypatch.setattr(Path, "replace", lambda own, target: (made_in.append(own.parent), replace(own, target)))
    write(tmp_path / "mask.nii")
    assert made_in == [tmp_path]
    assert (tmp_path / "mask.nii").stat().st_mode == (tmp_path / "plain").stat().st_mode


def test_a_write_replaces_the_old_file_and_leaves_nothing_else(tmp_path):
    (tmp_path / ODD_NAME).write_text("old")
    require_writable(tmp_path / ODD_NAME)
    write(tmp_path / ODD_NAME)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {ODD_NAME: "new"}


def test_a_file_that_another_program_holds_open_is_named_and_kept(tmp_path):
    target = tmp_path / "mask.nii"
    target.write_text("old")
    with held_open(target), pytest.raises(AtlasReplayError, match=r"mask\.nii.*open in another program.*Close it"):
        write(target)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"mask.nii": "old"}


def test_a_name_that_the_system_forbids_is_refused_before_the_work(tmp_path):
    name = "mask?.nii" if sys.platform == "win32" else f"{'m' * 300}.nii"
    with pytest.raises(AtlasReplayError, match=r"Cannot write.*shorter path"):
        require_writable(tmp_path / name)
    assert not list(tmp_path.iterdir())
