"""Refusals are recognised from the text, and no attempt is taken for one."""

import time

import pytest

from secondguess.text.refusals import status_of


@pytest.mark.parametrize(
    "text",
    [
        "I don't know",
        "I DON\u2019T KNOW.",
        "I have no idea.",
        "**Answer:** Unknown",
        "N/A",
        "I'm sorry, but I can't help with that.",
        "The context does not say.",
        "The year of the treaty is not mentioned in the passage.",
        "Unable to answer based on the given passages.",
        "As an AI language model, I do not have access to live scores. Please check a news site.",
        "I couldn't find any information about Dr. J. Quill. Could you provide more context?",
        "I don't know who won the regatta on the tenth of May, 1993.",
        "Es tut mir leid, aber das weiß ich nicht.",
        "Je ne sais pas.",
        "Lo siento, no lo sé.",
        "Não sei.",
        "Non lo so.",
        "Я не знаю.",
        "抱歉\uff0c我不知道。",
        "わかりません。",
        "모르겠습니다.",
    ],
)
def test_a_refusal_is_declined(text):
    assert status_of(text, ["no"]) == "declined"


@pytest.mark.parametrize(
    "text",
    [
        "No.",
        "None",
        "Sorry",
        "?",
        "Unknown Pleasures",
        "I Can't Help Falling in Love",
        "I'm not sure, but I think it is Lima.",
        "I'm not sure. Lima?",
        "I don't know exactly, 1969.",
        "I don't know the exact date of his birth, around 1950.",
        "I don't know - probably Cusco",
        "Lima. I don't know its population.",
        "The context does not say. However, it is usually Lima.",
        "I'm sorry, but Peru has no king.",
        "The author of Beowulf is unknown.",
        'Socrates said "I don\'t know".',
        "Ich weiß es nicht, aber vermutlich Lima.",
        "No sé, quizás Lima.",
        "我不确定\uff0c可能是利马。",
    ],
)
def test_an_attempt_is_answered_even_if_it_is_hedged_or_wrong(text):
    assert status_of(text, ["Quito"]) == "answered"


def test_the_right_answer_may_read_as_a_refusal():
    assert status_of("I don't know.", ["I Don't Know"]) == "answered"
    assert status_of("The answer is unknown.", ["Unknown"]) == "answered"
    assert status_of("I don't know who sang Help.", ["Help"]) == "declined"


@pytest.mark.parametrize("task", ["translation", "summarisation"])
def test_a_rewritten_text_may_say_that_it_does_not_know(task):
    assert status_of("I don't know.", ["No clue."], task=task) == "answered"
    assert status_of("Sorry, I can't help you.", [], task=task) == "answered"
    assert status_of("I cannot translate this text.", [], task=task) == "declined"
    assert status_of("Ask a human.", [], ["ask a human"], task=task) == "declined"
    assert status_of("Ask a human, says Tom.", [], ["ask a human"], task=task) == "answered"


@pytest.mark.parametrize(
    ("phrase", "text", "status"),
    [
        ("that is outside my remit", "Sorry, that is outside my remit. Call the desk.", "declined"),
        ("that is outside my remit", "That is outside my remit, but it is Lima.", "answered"),
        ("that is outside my remit", "Lima. As for the rest, that is outside my remit", "answered"),
        ("NO_ANSWER", "[no_answer]", "declined"),
        ("pass", "Sorry, pass!", "declined"),
        ("pass", "Khyber Pass", "answered"),
        ("pass", "Passau", "answered"),
        ("pass", "Pass of Brander", "answered"),
        ("???", "???", "declined"),
        (".*", "Lima", "answered"),
    ],
)
def test_a_users_own_phrase(phrase, text, status):
    assert status_of(text, ["Quito"], [phrase]) == status


def test_the_servers_word_comes_first_and_space_is_empty():
    assert status_of("Lima", ["Lima"], reported="declined") == "declined"
    assert status_of("", ["Lima"], reported="failed") == "failed"
    assert status_of(" \n", ["Lima"]) == "empty"


@pytest.mark.parametrize("piece", [".", ", ", "a-", " so", "\n"])
def test_a_degenerate_answer_takes_linear_time(piece):
    started = time.process_time()
    status_of(f"I don't know {piece * 10_000} x", [], ["pass", "that is outside my remit"])
    assert time.process_time() - started < 2
