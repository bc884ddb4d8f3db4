"""The label `semantic` gives what the encoder gives text by text, however it batches them."""

import numpy as np
import pytest

from secondguess.backends.texts import from_file
from secondguess.config.specs import LabellingSpec, LabelSpec, ModelSpec
from secondguess.labels import stage
from secondguess.labels.semantic import best_cosines
from secondguess.models.loading import Embedder
from secondguess.records import Question
from secondguess.storage import store


def test_the_encoder_is_spared_empty_answers_and_those_that_equal_a_reference():
    asked = []

    def embed(texts):
        asked.extend(texts)
        return np.array([{"a": [1, 0], "b": [3, 4]}[text] for text in texts], dtype=np.float32)

    assert best_cosines(["c", "", "a"], [["d", "c"], ["e"], ["b"]], embed) == [1, 0, 0.6]
    assert best_cosines(["c"], [["c"]], embed) == [1]
    assert asked == ["a", "b"]


def test_batches_across_shards_give_the_cosines_of_single_texts(tmp_path, tiny_models, monkeypatch):
    random = np.random.default_rng(0)

    def text():
        return " ".join(f"w{word}" for word in random.integers(30, size=random.integers(1, 9)))

    questions = [Question(str(i), "q", [text(), text()][i % 2 :], answer=text()) for i in range(11)]
    files = {"questions": [], "answers": []}
    for start in range(0, 16, 4):  # The last shard lies past the end.
        own = questions[start : start + 4]
        for name, records in (("questions", own), ("answers", [from_file(q, 0) for q in own])):
            files[name].append(str(tmp_path / f"{name}{start}.parquet"))
            store.write_records(files[name][-1], records)
    model = ModelSpec(source=tiny_models["embedding"], fingerprint="x")
    monkeypatch.setattr(stage, "_ENCODED_AT_ONCE", 7)
    label = LabelSpec(method="semantic", model=model)
    found = stage.label_answers(LabellingSpec(label=label, record="", **files)).to_pydict()

    encoder = Embedder(model, "x").model

    def cosine(*texts):
        first, second = (encoder.encode(text, normalize_embeddings=True) for text in texts)
        return max(float(first @ second), 0)

    expected = [max(cosine(q.answer, reference) for reference in q.references) for q in questions]
    assert found["id"] == [question.id for question in questions]
    assert found["quality"] == pytest.approx(expected, abs=1e-5)
    assert np.diff(np.sort(expected)).min() > 1e-4  # so a mix-up of rows would show


def test_static_embeddings_work_though_their_tokenizer_is_of_another_kind(tmp_path):
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.modules import StaticEmbedding
    from tokenizers import Tokenizer, models

    tokenizer = Tokenizer(models.WordLevel({"a": 0, "b": 1}, unk_token="a"))
    static = StaticEmbedding(tokenizer, embedding_weights=np.eye(2, dtype=np.float32))
    SentenceTransformer(modules=[static]).save(str(tmp_path), create_model_card=False)
    embed = Embedder(ModelSpec(source=str(tmp_path), fingerprint="x"), "x")
    assert embed(["b", "a", "b"]).tolist() == [[0, 1], [1, 0], [0, 1]]
    assert embed.texts_embedded == 2
