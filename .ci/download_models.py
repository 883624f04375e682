"""Download the models that the tests use, so that no test's output depends on whether it is the first to need one."""

from huggingface_hub import hf_hub_download, try_to_load_from_cache

FILES = ("config.json", "tokenizer_config.json", "tokenizer.json", "model.safetensors")
MODELS = ("openai-community/gpt2", "distilbert/distilgpt2", "google-bert/bert-base-cased", "FacebookAI/roberta-base")

for model in MODELS:
    for file in FILES:
        if not try_to_load_from_cache(model, file):
            hf_hub_download(model, file)
