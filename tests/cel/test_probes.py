from tests.cel import table


def test_the_model_gives_every_recorded_answer():
    rows = table.recorded()
    assert table.disagreements(rows) == []
    assert {row.rule for row in rows} == {"true", "false", "error", "invalid", "costly"}
