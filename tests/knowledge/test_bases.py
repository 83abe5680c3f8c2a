import asyncio

import pytest

from perdure import PerdureError
from perdure.knowledge import calls, search
from tests.kit.project import until

LANGUAGES = {
    "en": ("Staff get 25 days of paid leave, and that is on top of public holidays.", "How much vacation do I have?"),
    "zh": ("每位员工每年有六千元培训预算。", "培训的预算是多少？"),
    "ja": ("ノートパソコンを紛失したら一時間以内に報告してください。", "パソコンの紛失"),
    "th": ("พนักงานสามารถทำงานจากที่บ้านได้สามวันต่อสัปดาห์", "ทำงานที่บ้าน"),
    "ko": ("출장비는 영수증과 함께 한 달 안에 청구해야 합니다.", "출장비 영수증"),
    "de": ("Die Rechnungen für Übernachtungen werden mit dem nächsten Gehalt erstattet.", "Rechnung Ubernachtung"),
    "ru": ("Пароли должны содержать не менее четырнадцати символов.", "длина пароля"),
}


def sources(passages):
    return [passage.source for passage in passages]


async def test_the_default_model_adds_meaning_to_english_and_spoils_no_other_language(working):
    knowledge = working.knowledge
    await knowledge.add_texts("all", {language: text for language, (text, _) in LANGUAGES.items()})
    assert (await knowledge.bases())[0].languages == sorted(LANGUAGES)
    for language, (_, query) in LANGUAGES.items():
        found = await knowledge.search("all", query)
        by_keywords = await knowledge.search("all", query, semantic_weight=0)
        assert sources(found)[0] == language
        assert by_keywords == ([] if language == "en" else found)
    for query in ("Who won the cup final?", "怎么做红烧肉？", " ", "\x00'; --"):
        assert await knowledge.search("all", query) == []


async def test_adding_again_changes_only_what_changed_and_a_bad_file_stops_nothing(project, endpoint, working):
    knowledge, docs = working.knowledge, project.root / "docs"
    project.write("docs/fleet.md", "# Cars\nA car is lent for trips.\n# Bikes\nA bike is lent for errands.")
    project.write("docs/same.txt", "The canteen opens at noon.")
    gone = project.write("docs/old/gone.txt", "Typewriters are oiled weekly.")
    project.write("docs/broken.pdf", "not a PDF")
    project.write("docs/logo.png", "")
    (docs / "link.txt").symlink_to(project.write("private.txt", "Salaries"))
    first = await knowledge.add("office", docs, metadata={"year": 2030})
    assert sorted(first.added) == ["docs/fleet.md", "docs/old/gone.txt", "docs/same.txt"]
    assert (list(first.failed), sorted(first.skipped)) == (["docs/broken.pdf"], ["docs/link.txt", "docs/logo.png"])

    project.write("docs/fleet.md", "# Cars\nA car is lent for trips.\n# Bikes\nScooters are banned.")
    gone.unlink()
    endpoint.texts.clear()
    again = await knowledge.add("office", docs)
    assert (again.updated, again.unchanged) == (["docs/fleet.md"], ["docs/same.txt"])
    assert again.removed == ["docs/old/gone.txt"]
    assert endpoint.texts == ["Bikes\nScooters are banned."]
    assert await knowledge.search("office", "typewriters errands") == []
    (best,) = await knowledge.search("office", "automobile")
    assert (best.text, best.metadata) == ("Cars\nA car is lent for trips.", {"year": "2030"})

    assert await knowledge.remove("office", docs / "fleet.md") == ["docs/fleet.md"]
    assert await knowledge.search("office", "car") == []
    assert sources(await knowledge.search("office", "canteen")) == ["docs/same.txt"]


async def test_a_filter_is_applied_before_the_best_are_chosen(project, endpoint, working, monkeypatch):
    knowledge = working.knowledge
    crowd = "name,note\n" + "".join(f"car,car {number}\n" for number in range(1100))
    await knowledge.add_texts("fleet", {"crowd.csv": crowd.encode()}, metadata={"team": "sales"})
    await knowledge.add_texts("fleet", {"ours": "A car is lent for trips."}, metadata={"team": "legal", "year": 2030})
    for scanned in (search.SCANNED, 0):
        monkeypatch.setattr(search, "SCANNED", scanned)
        assert sources(await knowledge.search("fleet", "automobile", top_k=3)) == ["crowd.csv"] * 3
        for where in ({"team": "legal"}, {"team": ["legal", "other"], "year": "2030"}, {"source": "ours"}):
            assert sources(await knowledge.search("fleet", "automobile", where=where)) == ["ours"]
        for where in ({"team": []}, {"team": "legal", "year": 1999}, {"tema": "legal"}):
            assert await knowledge.search("fleet", "car", where=where) == []
    assert (await knowledge.search("fleet", "1099", max_chars=12))[0].text == "name: car; …"

    flow = project.flow("""
        inputs: {team: string?}
        nodes: {found: {type: retrieve, knowledge: fleet, query: trips, where: {team: "{{ inputs.team }}"}}}
        outputs: {source: "{{ found[0].source }}"}
    """)
    assert (await working.run(flow, {"team": "legal"})).outputs == {"source": "ours"}
    # A missing value must never mean "everyone's".
    assert "'team' must be text" in (await working.run(flow)).error.message


async def test_readers_see_the_old_document_whole_until_the_new_one_is_whole_even_past_a_kill(project, endpoint):
    def version(word):
        return {"rules": "".join(f"# Rule {number}\nThe car is {word}.\n" for number in range(40))}

    async def seen():
        return [passage.text.split()[-1] for passage in await client.knowledge.search("fleet", "car", top_k=100)]

    worker = project.spawn_worker()
    async with project.client() as client:
        await client.knowledge.add_texts("fleet", version("red"))
        report = await client.knowledge.start_adding_texts("fleet", {"rules": version("blue")["rules"] + "# HOLD"})
        await endpoint.holding.wait()
        worker.kill()
        assert await seen() == ["red."] * 40
    endpoint.free.set()
    async with project.working() as client:
        finishing = asyncio.create_task(client.knowledge.finish_adding(report))

        async def changed():
            now = await seen()
            assert now in (["red."] * 40, ["blue."] * 40)
            return "blue." in now

        await until(changed)
        assert (await finishing).updated == ["rules"]


async def test_a_document_that_is_removed_while_it_is_indexed_stays_removed(endpoint, working):
    await working.knowledge.add_texts("fleet", {"rules": "The car is red."})
    report = await working.knowledge.start_adding_texts("fleet", {"rules": "HOLD the car."})
    await endpoint.holding.wait()
    await working.knowledge.remove("fleet", "rules")
    endpoint.free.set()
    await working.knowledge.finish_adding(report)
    assert await working.knowledge.documents("fleet") == []


async def test_a_base_refuses_another_model(project, endpoint, working):
    knowledge = working.knowledge
    endpoint.status = 401
    with pytest.raises(PerdureError, match="401: No such key"):
        await knowledge.add_texts("fleet", {"rules": "The car is red."})
    endpoint.status = 200
    assert (await knowledge.add_texts("fleet", {"rules": "The car is red."})).added == ["rules"]
    with pytest.raises(PerdureError, match="built with the model 'words', so it can't use 'local:other'"):
        await knowledge.add_texts("fleet", {"more": "Text"}, model="local:other")
    endpoint.dimensions = 64
    with pytest.raises(PerdureError, match="now gives 64 dimensions"):
        await knowledge.search("fleet", "car")
    project.settings(endpoint.settings.replace("words", "newer"))
    async with project.client() as later:
        with pytest.raises(PerdureError, match="can't use 'newer'"):
            await later.knowledge.search("fleet", "car")


async def test_text_and_words_are_encrypted_and_are_found_after_a_change_of_key(
    project, own_stack, endpoint, monkeypatch
):
    monkeypatch.setenv("PERDURE_ENCRYPTION_KEY", "1" * 64)
    async with project.working() as client:
        await client.knowledge.add_texts("vault", {"a": "The zebra sleeps.", "b": "The zebra eats."})
    monkeypatch.setenv("PERDURE_ENCRYPTION_KEY", "2" * 64)
    monkeypatch.setenv("PERDURE_ENCRYPTION_KEY_2", "1" * 64)
    async with project.client() as client:
        await client.knowledge.remove("vault", "b")
        assert [p.text for p in await client.knowledge.search("vault", "zebra", semantic_weight=0)] == [
            "The zebra sleeps."
        ]
        for table in ("passages_1", "postings_1", "documents"):
            stored = await client.connection.database.value(f"SELECT string_agg(t::text, '') FROM perdure.{table} AS t")
            assert "zebra" not in stored and b"zebra".hex() not in stored


def test_a_missing_library_names_the_extra(monkeypatch):
    monkeypatch.setattr(calls, "find_spec", lambda name: None if name == "onnxruntime" else name)
    with pytest.raises(PerdureError, match=r"need onnxruntime.*perdure\[knowledge\]"):
        calls.require_extra()
