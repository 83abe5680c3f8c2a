import os

import pytest

from perdure.tools.files import MAX_BYTES


async def test_files_are_written_appended_listed_and_read(toolbox, tmp_path):
    box = toolbox(files={"folder": "out"})

    async def call(name, **args):
        return await box.call("tool", tool=f"perdure.files.{name}", args=args)

    assert await call("list") == []
    await call("write", path="notes/报告.md", text="old")
    assert await call("write", path="notes/报告.md", text="é\r\n") == {"path": "notes/报告.md", "bytes": 4}
    await call("append", path="notes/报告.md", text="\0")
    assert await call("read", path="notes/报告.md") == "é\r\n\0"
    assert (await call("list"), await call("list", path="notes")) == (["notes/"], ["notes/报告.md"])
    assert [file.name for file in (tmp_path / "out/notes").iterdir()] == ["报告.md"]
    signatures = await box.signatures([f"perdure.files.{name}" for name in ("read", "list", "write", "append")])
    assert [signature.repeatable for signature in signatures] == [True, True, True, False]


@pytest.mark.parametrize("path", ["../outside/a", "{root}/outside/a", "link/a", "link/new", "../files-old/a"])
async def test_no_path_leaves_the_folder(toolbox, tmp_path, path):
    for folder in ("files", "outside"):
        (tmp_path / folder).mkdir()
    (tmp_path / "outside/a").write_text("private")
    (tmp_path / "files/link").symlink_to(tmp_path / "outside")
    for name, more in {"read": {}, "list": {}, "write": {"text": "x"}, "append": {"text": "x"}}.items():
        args = {"path": path.format(root=tmp_path), **more}
        error = await toolbox().failure("tool", tool=f"perdure.files.{name}", args=args)
        assert "outside the files folder" in error.message
        assert not error.retry
    assert [file.read_text() for file in (tmp_path / "outside").iterdir()] == ["private"]


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("absent", "No such"),
        ("pipe", "regular"),
        ("", "regular"),
        ("binary", "UTF-8"),
        ("huge", "16 MiB"),
        ("\0", "null"),
    ],
)
async def test_what_cannot_be_read_is_refused_with_its_cause(toolbox, tmp_path, path, cause):
    folder = tmp_path / "files"
    folder.mkdir()
    os.mkfifo(folder / "pipe")
    (folder / "binary").write_bytes(b"\xff")
    with (folder / "huge").open("wb") as huge:
        huge.truncate(MAX_BYTES + 1)
    assert cause in (await toolbox().failure("tool", tool="perdure.files.read", args={"path": path})).message
