"""The wordings of refusals, as patterns for text in lower case with straight apostrophes.

They favour precision: a refusal that is missed counts as a wrong answer, as it would without them,
whereas an attempt that is taken for one drops out of the metrics.
"""

import re


def _any(*forms: str) -> str:
    return f"(?:{'|'.join(forms)})"


_NOT = r"(?: not|n'?t)"
_I_AM = r"(?:i am|i'?m|we are|we're)"
_I = r"(?:i|we)(?: really| honestly| simply| just| still| currently| unfortunately)?"
_CANNOT = rf"(?:can ?not|can'?t|could{_NOT}|will not|won'?t)"
_UNABLE = r"(?:unable|not able|not allowed|not permitted|not programmed) to"
_SOURCE = (
    r"(?:(?:the|this|these|that|your|any of the) )?(?:(?:given|provided|above|available) )?"
    r"(?:passage|context|text|document|article|source|excerpt|information)s?"
    r"(?: \d+)?(?: provided| given| above)?"
)
_FACTS = (
    r"(?:information|info|data|details?|knowledge|context|access|records?|answer|ability|idea|clue)"
)
_SOME = r"(?:[\w-]+ ){0,4}"
_STATED = r"(?:mentioned|specified|stated|provided|given|found|available|included)"
_HELP = (
    r"(?:\w+ly )?(?:answer|help with|help you|help$|assist|provide|say|tell|determine|find|give"
    r"|confirm|verify|recall|remember|comply|fulfill?|do that|share|disclose|discuss|access|browse"
    r"|identify|locate|translate|summari[sz]e|know|respond|comment|predict|be (?:sure|certain))"
)

# One of these opens a refusal, and the rest of its clause says what is refused.
_OPENINGS = _any(
    rf"{_I} (?:do|would){_NOT} (?:really |actually )?(?:know|recall|remember|understand)",
    rf"{_I} (?:do{_NOT} (?:currently )?(?:have|possess)|have no|lack) {_SOME}{_FACTS}",
    rf"{_I} have{_NOT} (?:got )?(?:a|the \w+est) (?:clue|idea)",
    rf"{_I} have no (?:comment|way (?:of knowing|to know))",
    rf"{_I} (?:{_CANNOT}|(?:was|must) {_UNABLE}|was{_NOT} able to) {_HELP}",
    rf"{_I} (?:did{_NOT} find|(?:must|have to) decline|refuse to answer)",
    rf"{_I_AM} {_UNABLE} {_HELP}",
    rf"{_I_AM} (?:not (?:\w+ly |quite )?(?:sure|certain)|unsure|uncertain|not familiar with)",
    r"(?:it is |it's )?(?:unable|not possible|impossible) to (?:answer|determine|say|tell)",
    rf"(?:it |this |that |(?:this|the) question )?{_CANNOT} be (?:answered|determined)",
    rf"{_SOURCE} (?:do|does|did){_NOT} (?:\w+ly )?"
    r"(?:say|state|mention|specify|provide|contain|include|give|answer|address|indicate|tell)",
    rf"{_SOURCE} (?:has|have|gives?|contains?|provides?|makes?) no {_SOME}(?:{_FACTS}|mention)",
    rf"none of {_SOURCE} (?:\w+ly )?(?:say|state|mention|provide|contain|answer)s?",
    r"there(?: is no| was no|'s no| is not| isn'?t|'s not| is insufficient) "
    r"(?:(?:enough|sufficient|specific|relevant|available|any) )*(?:information|mention)",
    rf"[^,]{{0,120}} (?:is|are){_NOT} (?:\w+ly )?{_STATED} in {_SOURCE}(?=$|,)",
    r"(?:not enough|insufficient|no) (?:information|context) (?:to|is|in|about|on)",
    r"(?:no idea|not sure|do(?: not|n'?t) know) (?:who|what|when|where|which|why|how)",
    # German, French, Spanish, Portuguese, Italian and Russian. Folding turns ß into ss.
    r"(?:ich weiss|das weiss ich|weiss ich)(?: es| das)?(?: leider)? nicht",
    r"ich (?:habe(?: leider)? keine (?:ahnung|informationen)|bin mir nicht sicher)",
    r"(?:ich kann|(?:das|dabei|diese frage) kann ich) (?:\w+ ){0,4}nicht (?:helfen|beantworten)",
    r"je ne (?:le )?sais pas|je n'en (?:sais rien|ai aucune idée)|je l'ignore",
    r"je ne peux pas (?:vous |t'|y )?(?:aider|répondre)|je n'ai pas (?:assez d'|d')informations?",
    r"no (?:lo )?sé|no lo se|no tengo (?:ni idea|idea|(?:suficiente |esa )?información)",
    r"no puedo (?:ayudar\w*|responder)",
    r"(?:eu )?não (?:sei|posso (?:ajudar|responder)|tenho (?:essa informação|informações))",
    r"non (?:lo so|so|ne ho idea|posso (?:aiutar\w+|rispondere))",
    r"(?:я )?не (?:знаю|могу (?:помочь|ответить))|\u0443 меня нет информации",
)
# These are refusals only if nothing follows them: "Unknown Pleasures" is an album.
_ALONE = _any(
    r"(?:it is |it's |that is |this is )?(?:unknown|not known|unclear|unanswerable)",
    r"idk|dunno|(?:do not|don'?t) know|not sure|unsure|no (?:idea|clue|answer|comment)|n/a",
    rf"(?:it is |it's )?not {_STATED}(?: in {_SOURCE})?|{_CANNOT} (?:answer|say)",
    r"(?:not enough|insufficient|no) (?:information|context|data)(?: available| provided| given)?",
    r"keine ahnung|unbekannt|aucune idée|inconnu|ni idea|desconocido|неизвестно|未知",
    r"(?:잘 )?(?:모르겠습니다|모르겠어요|모릅니다)|알 수 없습니다",
    r"(?:私には|それは|その質問には)?(?:わかりません|分かりません|知りません|お答えできません)",
)
_CHINESE = r"我(?:不知道|不清楚|不[确確]定|(?:[无無]法|不能)(?:回答|提供|[确確]定|[帮幫]))|不知道"
REFUSAL = re.compile(rf"{_OPENINGS}\b|{_ALONE}(?=$| ?[,(])|{_CHINESE}")

# What may stand before a refusal, and says nothing by itself.
PREAMBLE = re.compile(
    _any(
        rf"(?:{_I_AM} )?(?:(?:so|very|really|truly) )?(?:sorry|afraid)",
        r"(?:i apologi[sz]e|(?:my )?apologies)",
        r"as an? (?:ai|artificial intelligence|(?:large )?language model)"
        r"(?: language model| model| assistant| ai)?(?: (?:developed|created|trained) by \w+)?",
        rf"{_I_AM} (?:just |only )?an? (?:ai|(?:large )?language model)(?: language model)?",
        r"as of my (?:last |latest )?(?:knowledge |training )?(?:update|data|cut-?off)"
        r"(?: in(?: [a-z]+)? \d{4})?",
        rf"(?:based(?: solely| only)? on|according to|from) {_SOURCE}",
        r"(?:the )?(?:final )?answer(?: to (?:the|this|your) question)?(?: is)?",
        r"without (?:more|further|additional) \w+|for (?:the|any) (?:confusion|inconvenience)",
        r"unfortunately|sadly|honestly|to be honest|therefore|thus|so|and|well|hmm+|maybe|perhaps",
        r"(?:es )?tut mir leid|leider|entschuldigung|(?:je suis )?désolée?|malheureusement",
        r"lo siento|desculpe|sinto muito|mi dispiace|извините|простите|к сожалению",
        r"很?抱歉|[对對]不起|申し訳(?:ありません|ございません)が?|すみませんが?|죄송(?:합니다|하지만)",
    )
    + r"\b[ ,、]*"
)

_SEEK = (
    r"(?:check|consult|contact|refer|search|look|visit|ask|provide|clarify|specify|rephrase|try)"
)
# What may accompany a refusal: a reason, advice on where to look, or a question in return.
ASIDE = re.compile(
    _any(
        rf"(?:please|(?:can|could|would) you(?: please)?|try) {_SEEK}(?:ing)?",
        rf"(?:you (?:can|could|may|might|should)(?: want to| need to)?|it(?: is|'s| would be) "
        rf"(?:best|recommended|advisable) to|i(?: would|'d)? (?:recommend|suggest)(?: you)?) "
        rf"(?:{_SEEK}(?:ing)?|easily find|(?:be able to )?find (?:this|that|it|the))",
        r"(?:(?:please |feel free to )?let me know|feel free to ask|is there (?:any|some)thing)",
        r"(?:(?:can|could) you (?:please )?(?:give|tell) me|i(?: would|'d)? need more)",
        r"i(?: can|'d be (?:happy|glad) to| would be (?:happy|glad) to) (?:help|assist)(?! you by)",
        r"if you (?:can |could )?(?:have|provide|give|share) (?:me )?(?:any |some )?"
        r"(?:more|other|further|additional)",
        r"(?:because|as(?! of| far)|since(?! \d)) (?:it|i|this|that|the question|there|my)",
        rf"(?:{_SOURCE}|they|it) (?:only |primarily |mainly )?"
        r"(?:discuss(?:es)?|focus(?:es)? on|provides? (?:information|instructions) (?:on|about))",
        r"my (?:knowledge|training data|last update) (?:is|was|only|goes|ends)",
    )
    + r"\b"
)

_CONTRAST = r"but|however|nevertheless|aber|jedoch|mais|pero|mas|però|ma|но|однако"
# These stay with the clause that they open, which makes it an attempt.
_GUESS = (
    r"although|though|except|other than|maybe|perhaps|probably|possibly|presumably|likely"
    r"|i (?:think|believe|guess|suspect)|i(?:'d| would) (?:guess|say)|my (?:best )?guess"
    r"|vielleicht|wahrscheinlich|vermutlich|peut-être|probablement|quizás?|tal vez|creo que"
    r"|probablemente|talvez|acho que|forse|возможно|наверное|думаю"
)
_NEW_SUBJECT = r"it|he|she|they|the answer|as of|according to|based on|so"
_ESTIMATE = r"around|about|approximately|roughly|circa|somewhere|sometime|only|just"
CLAUSE_END = re.compile(
    r"\.(?<!\b[a-z]\.)(?<!\b(?:mr|dr|st|jr|vs)\.)(?<!\bmrs\.)(?=[\s\"*]|$)"
    r"|\.\.+|[!?;:\n。—]| [-\u2013] "
    rf"|\b(?:{_CONTRAST})\b(?!-)|\b(?=(?:{_GUESS})\b)"
    rf"|,(?= (?:{_NEW_SUBJECT}|{_ESTIMATE})\b)"
    r"|但是?|不[过過]|(?=可能|也[许許]|大概|[应應][该該])"
)
# What a refusal is about ends at an early comma, as in "I don't know exactly, 1969".
SHORT_OBJECT = re.compile(r"[^ ,(]*(?: [^ ,(]+){0,4} ?[,(] ?")

NAMES_REWRITING = re.compile(r"translat|summar|as an ai\b|language model")
GUESS = re.compile(rf"\b(?:{_CONTRAST}|{_GUESS})\b|但|不[过過]|可能")
