import os

import pytest

from qpsvm.io.atomic import atomic_write

posix = pytest.mark.skipif(os.name != "posix", reason="needs links, modes and named pipes")


def test_the_file_changes_only_at_the_end(tmp_path):
    path = tmp_path / "a.txt"
    path.write_text("old")
    with atomic_write(path) as file:
        file.write("né\r\n")
        file.flush()
        assert path.read_text() == "old"
    assert path.read_bytes() == "né\r\n".encode()
    assert list(tmp_path.iterdir()) == [path]


def test_an_interruption_leaves_no_trace(tmp_path):
    with pytest.raises(KeyboardInterrupt), atomic_write(tmp_path / "a", "wb"):
        raise KeyboardInterrupt
    assert not list(tmp_path.iterdir())


def test_an_error_names_the_path_that_was_asked_for(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"a\.txt"), atomic_write(tmp_path / "no" / "a.txt"):
        pass


@posix
def test_links_and_permissions_are_kept(tmp_path):
    target, link = tmp_path / "private", tmp_path / "link"
    target.touch(0o600)
    link.symlink_to(target)
    with atomic_write(link) as file:
        file.write("new")
    assert (link.is_symlink(), target.read_text()) == (True, "new")
    assert target.stat().st_mode & 0o777 == 0o600


@posix
def test_a_pipe_is_written_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)) as reader:
        with atomic_write(pipe) as file:
            file.write("through")
        assert reader.read() == "through"
