"""The cases are model-written. Each is an answer and a reference, with ` | ` between them."""

import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from secondguess.labels.lexical import contains, exact

SAME = {
    "signs": "−8 | -8 ;; minus eight | -8 ;; +8 | 8 ;; –8 | −8 ;; -$4 | $-4 ;; negative 2.5 | -2.5",
    "digits": """31,400 | 31400 ;; 9 | 9.00 ;; .25 | 0.25 ;; 31 400 | 31,400 ;; 1.234.567 | 1234567
        2,5 | 2.5 ;; 1,00,000 | 100000 ;; 5e-05 | 0.00005 ;; 3 × 10⁸ | 300,000,000 ;; ٤٢ | 42
        1.234,5 | 1,234.50 ;; 09:30:00 | 9:30 ;; **64** | 64 ;; $64$ | 64
        <answer>64</answer> | 64 ;; - 64 | 64 ;; ６４ | 64""",
    "fractions": """3/4 | 0.75 ;; ¾ | 3/4 ;; 2½ | 2.5 ;; 2 1/2 | 5/2 ;; two thirds | 2/3
        half | 0.5
        one-third | 1/3 ;; three quarters | 3/4 ;; two and a half | 2.5 ;; \\frac{1}{8} | 0.125""",
    "number words": """Nine | 9 ;; Sixty-Four | 64 ;; a hundred and six | 106 ;; a dozen | 12
        2.5 million | 2,500,000 ;; two point five million | 2.5 million ;; half a million | 500000
        nineteen eighty-four | 1984 ;; ninth | 9th ;; Louis XIV | Louis 14 ;; two dozen | 24
        World War One | World War I ;; zero | 0 ;; Ivan the Fourth | Ivan IV
        Charles the Fifth | Charles V ;; VIENNA | Vienna
        二十三 | 23 ;; 3万 | 三万 ;; 百分之五 | 5%
        三分之一 | 1/3 ;; one thousand, nine hundred and two | 1902 ;; $3m | 3 million dollars""",
    "units": """8kg | 8 kg ;; 8 kilograms | 8 kg ;; eight metres | 8m ;; 30% | 30 per cent
        $18 | 18 ;; 18 | $18 ;; 18 dollars | $18 ;; £6 | six pounds ;; 40°C | 40 degrees Celsius
        60 mph | 60 miles per hour ;; 9 km² | 9 square kilometres ;; 90 km/h | 90 kph ;; 90° | 90
        one second | 1 s ;; 44 BCE | 44 B.C. ;; AD 79 | 79 CE ;; 3 m/s | 3 metres per second""",
    "comparisons": "less than 7 | <7 ;; >= 7 | at least seven ;; about 70 | 70 ;; ≤7 | <=7",
    "dates": """9 June 1954 | June 9, 1954 ;; the ninth of June, 1954 | Jun. 9th 1954
        1954-06-09 | 9 June 1954 ;; 23/06/1954 | June 23, 1954 ;; 6/23/1954 | 23.06.1954
        Sept 1954 | September, 1954 ;; June 9 | 9 June ;; 09-Jun-1954 | 1954 June 9
        June 9-11, 1954 | 9–11 June 1954 ;; 3/4/1954 | 03/04/1954 ;; 1960's | the 1960s
        3/4/1954 | March 4, 1954 ;; 3/4/1954 | 3 April 1954""",
    "ranges": """1914–1918 | 1914-1918 ;; from 1914 to 1918 | 1914-18 ;; 1914 - 1918 | 1914-1918
        between 5 and 9 | 5-9 ;; SARS-CoV-2 | sars cov 2 ;; F16 | F-16 ;; 1998/99 | 1998–99""",
    "letters": """The answer is B. | B ;; (A) | A ;; Answer: a | A ;; Option C | c ;; A. | (A)
        vitamin a | Vitamin A ;; Once upon a time | Once Upon A Time ;; A Bug's Life | Bugs Life""",
    "symbols": """f# | F# ;; F sharp | F♯ ;; AB− | AB- ;; B positive | B+ ;; H₂O | H2O ;; + | +
        Marks & Spencer | Marks and Spencer ;; Lego® | LEGO ;; ? | ? ;; B-flat major | B♭ major""",
    "names": """UK | U.K. ;; J. R. R. Tolkien | JRR Tolkien ;; J.R.R. Tolkien | J R R Tolkien
        ONeill | O’Neill ;; St. Lucia | Saint Lucia ;; email | e-mail ;; Ph.D. | PhD
        Tromso | Tromsø ;; Walesa | Wałęsa ;; Giessen | Gießen ;; Dakovo | Đakovo ;; Aesop | Æsop
        Diyarbakir | Diyarbakır ;; the the | The The ;; A. A. Milne | AA Milne
        ΣΠΑΡΤΗ | Σπάρτη ;; TCP/IP | TCPIP""",
    "own negation": """To be or not to be | to be, or not to be ;; Not guilty. | not guilty
        no | No ;; trick or treat | Trick-or-Treat ;; do not | don't""",
}
WITHIN = {
    "sentences": """It is Ottawa. | Ottawa ;; Ottawa's centre | Ottawa ;; Probably Ottawa | Ottawa
        Ottawa, Ontario, Canada | Ottawa ;; 首都是渥太华。 | 渥太华 ;; It is in the U.S. | US
        Ottawa, I think | Ottawa ;; In Vienna, Victoria said | Victoria said
        A bat is a mammal | the mammal""",
    "negation of something else": """Ottawa, not Toronto | Ottawa ;; Not Toronto but Ottawa | Ottawa
        It isn't Toronto; it's Ottawa. | Ottawa ;; No, Ottawa | Ottawa ;; Not until 1954 | 1954
        I'm not sure, but I think Ottawa | Ottawa ;; None other than Ottawa | Ottawa
        The state that did not sign was Peru | Peru ;; Ottawa rather than Toronto | Ottawa
        Ottawa, not Toronto or Montreal | Ottawa ;; Ottawa is not only the capital | Ottawa
        Many think it is Toronto, but it is Ottawa | Ottawa ;; 不是多伦多，而是渥太华 | 渥太华
        He was found not guilty. | not guilty ;; They say trick or treat | trick or treat
        No, it is not. | no ;; The answer is no. | no ;; No it isn't | no ;; 8, not 6 | 8
        Ottawa (not Toronto) | Ottawa ;; No doubt Ottawa | Ottawa ;; Salem, OR | Salem
        The young is called a cub or pup | cub""",
    "numbers": """9 June 1954 | 1954 ;; June 9, 1954 | June 1954 ;; 1914-1918 | 1918 ;; 8km | 8
        It fell to -8 °C | −8 ;; A spider has eight legs and 2 fangs | 8 ;; 70 or so | 70
        Apollo 11 landed in 1969, so 12 men followed | 1969 ;; 100 °C or 212 °F | 100 °C
        It cost US$5. | $5 ;; 他有二十三岁 | 23 ;; It is 8,849 m (29,032 ft) | 8849 m
        It spread as COVID-19 did | COVID-19 ;; 3/4/1954 | 1954 ;; x = 4 | 4""",
    "results": """6 * 4 = 24, and 24 - 5 = 19. | 19 ;; 19, because 24 - 19 = 5 | 19
        6 * 4 = 24. So she earns $24 in 4 days. | 24 ;; She has 9, eats 2, and has 7 left. | 7
        2 + 3 = 5. The answer is 5. Check: 5 - 3 = 2 | 5 ;; 2 + 3 = 5, so \\boxed{5} | 5""",
    "letters": """A is correct | A ;; B) a dog | B ;; B. A is too small. | B ;; I think it is C | C
        A is wrong. B is right. | B ;; It is not A. B | B ;; Plan A failed | plan A
        It is written in C++. | C++ ;; Type O- blood | O- ;; A. Ottawa | A
        In 1897 J. Thomson did | J. Thomson ;; Take B6 C12 daily | C12""",
}
DIFFERENT = {
    "signs": "8 | -8 ;; −8 | 8 ;; minus eight | 8 ;; It is -8. | 8 ;; -$4 | 4 ;; 负八 | 八",
    "digits": """2.8 | 8 ;; 2.8 | 2 ;; 4,300 | 300 ;; 4,300 | 4 ;; 28 | 2.8 ;; .5 | 5 ;; 3/4 | 3.4
        3/4 | 4 ;; 10² | 102 ;; 10² | 10 ;; 1½ | 11/2 ;; 9:30 | 30 ;; 3.11.2 | 3.11 ;; 007 | 7
        12345678901234567891 | 12345678901234567892 ;; B12 | 12 ;; the 1960s | 1960""",
    "number words": """sixty-four | four ;; 3 million | 3 ;; hundreds | 100 ;; two thirds | two
        one of the moons | 1 ;; 二十三 | 三 ;; 二十三 | 二十 ;; Henry VIII | Henry VII
        ninth | 9""",
    "units": """8 kg | 8 g ;; £5 | $5 ;; 40 °F | 40 °C ;; 5% | 5 ;; 5 | 5% ;; 90 km/h | 90 km
        9 km² | 9 km ;; 0.5% | 5% ;; 5 pm | 5 am ;; 44 AD | 44 BC ;; 8 mW | 8 MW ;; 8k | 8
        2 hours 10 minutes | 2 hours ;; 6 feet 2 inches | 2 inches""",
    "comparisons": """>17 | 17 ;; 17 | <17 ;; >17 | <17 ;; ≤ 17 | 17 ;; more than 17 | 17
        17+ | 17
        at least seventeen | 17 ;; 17 or more | 17 ;; 15-17 | 17 ;; between 17 and 20 | 17
        before 1954 | 1954 ;; != 17 | 17 ;; sqrt(17) | 17""",
    "dates": """19 June 1954 | 9 June 1954 ;; June 1954 | 9 June 1954 ;; 1954-09-06 | 9 June 1954
        June 19 | June 1 ;; 3/4/1954 | 4/3/1954 ;; 1914-1919 | 1914-1918 ;; It may rain | May""",
    "letters": """Hepatitis B | Hepatitis A ;; A dog | A ;; 40 C | C
        B) a dog | A ;; C minor | A minor
        vitamin | vitamin a ;; Vitamin B12 | Vitamin B ;; I think B | I ;; I'd say B | D
        The answer is B, as A is small | A ;; A, B, C | A ;; A and C | C ;; A or B | A""",
    "symbols": "F# | F ;; C | C++ ;; C++ | C ;; AB+ | AB- ;; A- | A ;; A+ | A- ;; B♭ | B ;; < | >",
    "names": """U.S.S.R. | U.S. ;; Tell us more | U.S. ;; I ran | Iran ;; a part | apart
        мои | мой""",
    "negation": """Toronto, not Ottawa | Ottawa ;; It isn't Ottawa. | Ottawa ;; not true | true
        I don't think it is Ottawa | Ottawa ;; Neither Ottawa nor Toronto | Ottawa
        Toronto rather than Ottawa | Ottawa ;; Ottawa is not the capital | Ottawa
        Ottawa? No, Toronto. | Ottawa ;; It was never in the city of Ottawa | Ottawa
        Anywhere but Ottawa | Ottawa ;; Many think it is Ottawa, but it is Toronto | Ottawa
        Not J. R. R. Tolkien | Tolkien ;; 不是渥太华 | 渥太华 ;; not guilty | guilty ;; 6, not 8 | 8
        Ottawa is large. The answer is Toronto. | Ottawa ;; non-metal | metal
        I have no clue. | no ;; No idea | no ;; Yes, no doubt | no
        Toronto (not Ottawa) | Ottawa""",
    "hedging": """Either Toronto or Ottawa | Ottawa ;; Ottawa or Toronto | Ottawa ;; 7 or 8 | 8
        Ottawa, Toronto, or Montreal | Ottawa ;; Toronto, or maybe Ottawa | Ottawa
        Maybe Ottawa, maybe Toronto | Ottawa ;; Ottawa (or perhaps Toronto) | Ottawa
        Toronto/Ottawa | Ottawa ;; Emily Bronte or Jane Austen | Austen ;; 7, 8, 9 | 8
        It could be Ottawa, but it might be Toronto | Ottawa ;; yes and no | yes ;; 8 km or 9 km | 8
        渥太华或多伦多 | 渥太华 ;; Ottawa, possibly Toronto | Ottawa ;; cats or dogs | cats
        Ottawa? Toronto? | Ottawa""",
    "working": """6 * 4 = 24, and 24 - 5 = 19. | 24 ;; 6 * 4 = 24 | 6 ;; Six plus two is eight | 2
        6 * 4 = 24. So she earns $24 in 4 days. | 4 ;; She has 9, eats 2, and has 7 left. | 9
        He has 12 at first. The answer is 15. | 12 ;; 12 + 3 = 15 #### 15 | 12
        Step 1: take 9. Step 2: halve it. | 2 ;; 4 * 3 = 12 pens, then he buys 2 and has 14 | 12
        Half of 30 is 15. Adding 30 and 15 we have 45. | 15""",
}


def cases(table):
    return [
        pytest.param([case.strip().split(" | ") for case in found], id=kind)
        for kind, text in table.items()
        for found in [text.replace("\n", " ;; ").split(" ;; ")]
    ]


def labelled_otherwise(pairs, expected):
    return [(a, r) for a, r in pairs if (exact(a, [r]), contains(a, [r])) != expected]


@pytest.mark.parametrize("pairs", cases(SAME))
def test_another_spelling_of_the_reference_is_right(pairs):
    assert labelled_otherwise(pairs, (1, 1)) == []


@pytest.mark.parametrize("pairs", cases(WITHIN))
def test_an_answer_that_asserts_the_reference_contains_it(pairs):
    assert labelled_otherwise(pairs, (0, 1)) == []


@pytest.mark.parametrize("pairs", cases(DIFFERENT))
def test_an_answer_that_only_looks_like_the_reference_is_wrong(pairs):
    assert labelled_otherwise(pairs, (0, 0)) == []


def test_a_choice_between_two_references_is_no_hedge():
    assert contains("Chennai, or Madras", ["Madras", "Chennai"]) == 1
    assert contains("Chennai or Madras or Delhi", ["Madras", "Chennai"]) == 0


def test_the_question_decides_how_a_percentage_or_a_negation_reads():
    assert contains("30%", ["30"], "What percentage of them are red?") == 1
    assert contains("The shark is not a mammal.", ["shark"], "Which isn't a mammal?") == 1
    assert contains("The shark is not a mammal.", ["shark"], "Which is a mammal?") == 0


def test_a_word_problem_has_one_result_even_without_signs():
    answer, question = "A bag costs $6. The bags cost $30.", "What do 5 bags of 3 pears at $2 cost?"
    assert [contains(answer, [number], question) for number in ("6", "30")] == [0, 1]


def test_a_date_before_the_announced_one_is_only_passed_through():
    answer = "Yesterday was 8 June 1954, so today is the next day.\nA: 06/09/1954"
    assert [contains(answer, [day]) for day in ("June 8, 1954", "June 9, 1954")] == [0, 1]


@settings(max_examples=150, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from([*"019aAB -.,/:$%^=(\n十万点²½", " or ", "not ", "May ", "half"])))
def test_any_text_is_its_own_reference_and_breaks_nothing(pieces):
    text = "".join(pieces)
    assert exact(text, [text]) == bool(text.strip())
    assert contains(f"So {text} it is", [text, "1", "A", "9 May"]) in {0, 1}


@pytest.mark.parametrize("piece", ["9", "7 + ", "not A, ", "Ab ", "1,", "十", "or 7 "])
def test_a_model_that_repeats_itself_is_labelled_quickly(piece):
    started = time.process_time()
    assert contains(piece * 400 + "= 3", ["7", "A", "ottawa"]) == 0
    assert time.process_time() - started < 2
