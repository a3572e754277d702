from tests.commands import run
from tests.store.conftest import empty_store, folder_name, home, no_store  # noqa: F401
from tests.store.samples import train
from textmill.api import open_registry
from textmill.promotion import tags
from textmill.store.tracking import find_run


def test_a_version_that_is_promoted_by_hand_says_so_everywhere(home):  # noqa: F811
    registry, version = open_registry(), train()
    reason = "It is worse. To promote it all the same, run `textmill promote spam 1`."
    refusal = {tags.PROMOTED: False, "reason": reason}
    registry.annotate(version, refusal, "Not promoted. It is worse.\n\nIt read my_file.csv.")
    find_run(registry.store, version.run_id).rename("version 1: f1 50.0%, not promoted")
    about = registry.resolve("spam/1").description.partition("\n\n")[2]

    for _ in range(2):
        assert run("promote", "spam", 1).status == 0
    champion = registry.champion("spam")
    reason = "Promoted by hand. The gate had said: It is worse."
    assert champion.description == f"{reason}\n\n{about}"
    assert tags.was_accepted_by_hand(champion)
    assert find_run(registry.store, version.run_id).name == "version 1: f1 50.0%, promoted by hand"
    [listed] = run("models", "spam", "--json").json
    assert listed["promoted"] and listed["reason"] == reason
