"""Tries an embedding model: which languages it understands, and how alike it finds texts with nothing in common.

A model that only guesses at a language spoils keyword search. So it gets five statements and five questions in each,
and passes if every question lands nearest to its own statement. A pair shares its meaning and next to no words.
"""

from typing import NamedTuple

import numpy as np

from perdure.knowledge.embedding import Embedder
from perdure.knowledge.words import ENGLISH

_PAIRS = {
    "ar": """الطبيب يعالج المرضى في المستشفى|من يداوي ألم رأسي؟
        غدا تهطل أمطار غزيرة|كيف سيكون الطقس؟
        يقدم المطعم الأرز والدجاج|أنا جائع، ماذا آكل؟
        يمنح البنك قروضا بفائدة|أين أستدين مالا؟
        سجل الفريق هدفين|من فاز بمباراة كرة القدم؟""",
    "de": """Der Arzt behandelt Patienten|Wer hilft mir bei Kopfschmerzen?
        Morgen regnet es heftig|Wie wird das Wetter?
        Die Gaststätte serviert Reis und Huhn|Ich habe Hunger, was kann ich essen?
        Die Sparkasse vergibt Darlehen|Wo kann ich Geld leihen?
        Die Mannschaft schoss zwei Tore|Wer gewann das Fußballspiel?""",
    "en": """The doctor treats patients|Who can cure my headache?
        Heavy rain is due tomorrow|What will the weather be like?
        The diner serves rice and chicken|I am hungry, what can I eat?
        The bank grants loans|Where can I borrow money?
        The team scored two goals|Who won the football match?""",
    "es": """El médico atiende a los enfermos|¿Quién me cura un dolor de cabeza?
        Mañana lloverá mucho|¿Qué tiempo va a hacer?
        La fonda sirve arroz con pollo|Tengo hambre, ¿qué puedo comer?
        El banco concede créditos|¿Dónde pido dinero prestado?
        El equipo marcó dos goles|¿Quién ganó el partido de fútbol?""",
    "hi": """डॉक्टर मरीज़ों का इलाज करता है|मेरा सिरदर्द कौन ठीक करेगा?
        कल तेज़ बारिश होगी|मौसम कैसा रहेगा?
        ढाबे में चावल और दाल मिलती है|मुझे भूख लगी, क्या खाऊँ?
        बैंक ब्याज पर ऋण देता है|पैसे उधार कहाँ से लूँ?
        टीम ने दो गोल किए|फ़ुटबॉल मैच कौन जीता?""",
    "ja": """医者が患者を診察します|頭痛は誰に治してもらえる？
        明日は大雨が降ります|天気はどうなる？
        店でご飯と鶏肉を出します|お腹がすいた、何を食べよう？
        銀行が融資をします|どこでお金を借りられる？
        チームが二点を決めました|サッカーの試合は誰が勝った？""",
    "ru": """Врач принимает пациентов|Кто вылечит головную боль?
        Завтра будет сильный дождь|Какая ожидается погода?
        В столовой подают рис с курицей|Я голоден, что поесть?
        Банк выдаёт кредиты|Где занять денег?
        Команда забила два гола|Кто выиграл футбольный матч?""",
    "th": """แพทย์ตรวจคนไข้|ปวดหัว ใครรักษาได้
        พรุ่งนี้ฝนจะตกหนัก|อากาศเป็นอย่างไร
        ร้านขายข้าวกับไก่|หิวแล้ว กินอะไรดี
        ธนาคารปล่อยสินเชื่อ|ยืมเงินได้ที่ไหน
        ทีมยิงได้สองประตู|ใครชนะฟุตบอล""",
    "zh": """医生给病人看诊|头疼该找谁？
        明日有大雨|天气怎么样？
        餐馆供应米饭和鸡肉|我饿了，吃什么？
        银行发放贷款|哪里能借钱？
        这支队伍进了两个|谁赢得足球比赛？""",
}


class Traits(NamedTuple):
    understands: dict[str, bool]
    unrelated: float
    """About 0 for some models and 0.7 for others, for which no passage would ever seem irrelevant."""


async def probe(embedder: Embedder, model: str) -> Traits:
    texts = [text.strip() for pairs in _PAIRS.values() for pair in pairs.splitlines() for text in pair.split("|")]
    vectors = (await embedder.embed(model, texts)).reshape(len(_PAIRS), 5, 2, -1)
    cosines = np.einsum("lqd,lsd->lqs", vectors[:, :, 1], vectors[:, :, 0])
    passed = (cosines.argmax(axis=2) == np.arange(5)).all(axis=1)
    unrelated = np.median(cosines[list(_PAIRS).index(ENGLISH)][~np.eye(5, dtype=bool)])
    return Traits(dict(zip(_PAIRS, passed.tolist(), strict=True)), float(np.clip(unrelated, 0, 0.9)))


def understood(results: dict[str, bool], language: str) -> bool:
    """A model that passes in most languages is multilingual, and is trusted in those that were not tried."""
    return language == ENGLISH or results.get(language, sum(results.values()) > len(results) / 2)
