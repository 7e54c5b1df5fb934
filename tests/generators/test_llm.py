"""The language model, really quantised and really trained."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from support import made_up_trips, trips_of

from waygraph import InputError, fit_generator, load_generator, save_generator

torch = pytest.importorskip("torch", reason="the llm extra is not installed")
transformers = pytest.importorskip("transformers", reason="the llm extra is not installed")

from waygraph.generators import llm_base, llm_training  # noqa: E402
from waygraph.generators.llm_digits import DigitRecipe  # noqa: E402
from waygraph.generators.rides import Rides, Template  # noqa: E402


@pytest.fixture(scope="module")
def circuit():
    """Every trip goes on to the next of four stations, from where the last one ended."""
    raw = made_up_trips(160, 32, 1)
    step = raw.groupby("bikeid").cumcount() + raw["bikeid"]
    for end, station in (("start", step % 4), ("end", (step + 1) % 4)):
        raw[f"{end} station id"], raw[f"{end} station latitude"] = 3100 + station, 50 + 0.004 * station
    return trips_of(raw)


@pytest.fixture(scope="module")
def tokenizer():
    return transformers.AutoTokenizer.from_pretrained(llm_base.CPU_MODEL)


@pytest.fixture(scope="module")
def qwen(tmp_path_factory):
    """A tiny random model of Qwen3's architecture. Like Qwen's, its tokenizer has digits and no opening token."""
    from tokenizers import Tokenizer, decoders, models

    folder, words = tmp_path_factory.mktemp("qwen"), ["<end>", *" 0123456789"]
    letters = Tokenizer(models.BPE({word: number for number, word in enumerate(words)}, []))
    letters.decoder = decoders.Fuse()
    transformers.PreTrainedTokenizerFast(tokenizer_object=letters, eos_token="<end>").save_pretrained(folder)
    sizes = {"hidden_size": 64, "intermediate_size": 128, "num_hidden_layers": 2, "head_dim": 16}
    heads = {"num_attention_heads": 4, "num_key_value_heads": 2}
    config = transformers.Qwen3Config(vocab_size=len(words), tie_word_embeddings=True, **sizes, **heads)
    torch.manual_seed(0)
    transformers.Qwen3ForCausalLM(config).save_pretrained(folder)
    return str(folder)


def onward(table):
    return (table["end_station"].astype(int) - table["start_station"].astype(int)) % 4 == 1


def test_without_a_gpu_the_small_model_is_named_quantised_and_trained(circuit, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    model = fit_generator("llm", circuit, folder=tmp_path, epochs=1, batch_size=1)
    assert "HuggingFaceTB/SmolLM2-135M" in capsys.readouterr().err
    assert model.losses[-1] < model.losses[0]
    config = json.loads((model.adapter / "adapter_config.json").read_text())
    assert (config["r"], config["lora_alpha"], config["lora_dropout"]) == (16, 32, 0.05)
    base = llm_base.load_base(model.base_model)[0]
    assert base.model.layers[0].mlp.up_proj.weight.quant_state.quant_type == "nf4"
    like = circuit.take(np.arange(12))
    table = model.sample(like, np.random.default_rng(0)).table
    assert len(table) == 12
    assert table[["start_station", "end_station"]].notna().all(axis=None)


def test_qwen3_learns_the_circuit_and_is_saved_with_its_adapter(circuit, qwen, tmp_path):
    model = fit_generator(
        "llm", circuit, base_model=qwen, folder=tmp_path, epochs=30, learning_rate=0.003, max_tokens=9
    )
    save_generator(model, tmp_path / "saved")
    assert (tmp_path / "saved/adapter/adapter_model.safetensors").is_file()
    one, same = (
        made.sample(circuit, np.random.default_rng(1)).table
        for made in (model, load_generator(tmp_path / "saved"))
    )
    pd.testing.assert_frame_equal(one, same)
    assert onward(one).mean() > 0.9
    assert sorted(one["vehicle"].value_counts()) == sorted(circuit.table["vehicle"].value_counts())
    assert one["duration"].between(250, 1700).all()


def test_an_untrained_model_still_writes_only_real_trips(circuit, qwen, tmp_path):
    model = fit_generator("llm", circuit, base_model=qwen, folder=tmp_path, epochs=0.1, temperature=50)
    table = model.sample(circuit, np.random.default_rng(0)).table
    assert (len(table), onward(table).mean() < 0.6) == (len(circuit), True)
    assert (table["start_station"] != table["end_station"]).all()


def test_an_interrupted_training_carries_on_to_the_same_adapter(circuit, qwen, tmp_path, monkeypatch, capsys):
    settings = {"base_model": qwen, "recipe": "paper", "epochs": 8, "learning_rate": 0.01}
    whole = fit_generator("llm", circuit, folder=tmp_path / "whole", **settings)

    def interrupt(_, args, state, control, **__):
        if state.global_step == 30:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(llm_training._Reporter, "on_step_end", interrupt)
        with pytest.raises(KeyboardInterrupt):
            fit_generator("llm", circuit, folder=tmp_path / "cut", **settings)
    resumed = fit_generator("llm", circuit, folder=tmp_path / "cut", **settings)
    assert "from step 25 of 64" in capsys.readouterr().err
    np.testing.assert_allclose(resumed.losses, whole.losses, rtol=1e-3)
    sample = replace(resumed, decoding={"temperature": 0.1}).sample(circuit, np.random.default_rng(0))
    assert np.nanmedian(sample.distance / sample.table["duration"]) == pytest.approx(4.17, abs=0.02)


def test_the_papers_recipe_spells_ids_out_and_discards_what_is_no_station(circuit, tokenizer):
    rides = Rides.of(circuit)
    recipe = DigitRecipe.fit(rides)
    (first,) = recipe.rows(rides, tokenizer, 768)[0]
    assert tokenizer.decode(first[1:-1]).startswith("3100 3101 3102")

    class Scripted:
        def __init__(self):
            self.tokenizer = tokenizer

        def write(self, *_):
            return tokenizer(["3100 9999 and 3102 31 3101", "3100"])["input_ids"]

    table = recipe.sample(Scripted(), Template(np.arange(3), True), np.random.default_rng(0), print).table
    assert table[["start_station", "end_station"]].to_numpy().tolist() == [["3100", "3102"], ["3102", "3101"]]


def test_sequences_in_one_batch_do_not_see_each_other(qwen):
    model = llm_base.load_base(qwen)[0]
    together = model(**llm_training._end_to_end([[[5, 6, 7]], [[8, 9, 10, 11]]]), use_cache=False).logits[
        0, 3:
    ]
    torch.testing.assert_close(together, model(input_ids=torch.tensor([[8, 9, 10, 11]])).logits[0])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"recipe": "digits"}, "no recipe"),
        ({"epochs": "0"}, "above 0"),
        ({"base_model": "."}, "cannot be loaded"),
    ],
)
def test_bad_settings_are_refused(circuit, tmp_path, settings, message):
    with pytest.raises(InputError, match=message):
        fit_generator("llm", circuit, folder=tmp_path, **settings)
